// Command packaging builds the release archives. Run it from the project's root:
//
//	go run ./packaging -version v1.0.0
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	version := flag.String("version", "", "the `version` to stamp, such as v1.0.0")
	out := flag.String("out", "dist", "the `directory` for the archives")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "the `systems` to build for")
	flag.Parse()
	log.SetFlags(0)
	if *version == "" {
		log.Fatal("name the release, as in: go run ./packaging -version v1.0.0")
	}
	if err := release(*version, *out, strings.Split(*platforms, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(version, out string, platforms []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		path, err := archive(version, out, system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// archive returns the path of one platform's archive, which holds one folder.
func archive(version, out, system, arch string) (path string, err error) {
	stage, err := os.MkdirTemp("", "plait-release")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	name := fmt.Sprintf("plait_%s_%s_%s", version, system, arch)
	if err := gather(filepath.Join(stage, name), version, system, arch); err != nil {
		return "", err
	}
	extension, write := ".tar.gz", writeTar
	if system == "windows" {
		extension, write = ".zip", writeZip
	}
	f, err := os.Create(filepath.Join(out, name+extension))
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(write(f, os.DirFS(stage)), f.Close())
}

func gather(dir, version, system, arch string) error {
	if err := os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")); err != nil {
		return err
	}
	files := []string{"README.md", "LICENSE", "CHANGELOG.md"}
	if system == "linux" {
		files = append(files, "packaging/plait.service")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", dir, "./cmd/peer")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	build.Stderr = os.Stderr
	return build.Run()
}

func writeTar(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	t := tar.NewWriter(compressed)
	return errors.Join(t.AddFS(files), t.Close(), compressed.Close())
}

func writeZip(w io.Writer, files fs.FS) error {
	z := zip.NewWriter(w)
	return errors.Join(z.AddFS(files), z.Close())
}
