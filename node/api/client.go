package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

// Client calls one peer's API. It is safe for concurrent use. A refusal comes
// back as a *Problem, and a peer that is not there as ErrNotRunning.
type Client struct {
	url           string
	authorization []string
	transport     *http.Transport
	pool          txnPool
}

// Dial returns a client of the daemon that runs on dir.
func Dial(dir string) (*Client, error) {
	e, err := ReadEndpoint(dir)
	if err != nil {
		return nil, err
	}
	return NewClient(e), nil
}

// NewClient returns a client of the peer at e. It uses no proxy and follows no
// redirect, so the token goes nowhere else.
func NewClient(e Endpoint) *Client {
	t := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: limit.HeaderTime}).DialContext,
		TLSHandshakeTimeout: limit.HeaderTime,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     limit.IdleTime / 2, // Never reuse one that the server is closing.
		DisableCompression:  true,
	}
	if e.Certificate != "" {
		t.TLSClientConfig = pinned(e.Certificate)
	}
	c := &Client{url: strings.TrimSuffix(e.URL, "/"), authorization: []string{"Bearer " + e.Token}, transport: t}
	c.pool.client = c
	return c
}

func pinned(certificate string) *tls.Config {
	want, _ := pem.Decode([]byte(certificate))
	return &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // Replaced by the stricter check below.
		VerifyConnection: func(state tls.ConnectionState) error {
			if want == nil || !bytes.Equal(state.PeerCertificates[0].Raw, want.Bytes) {
				return errors.New("the server's certificate is not the one in api.json")
			}
			return nil
		},
	}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) request(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Request, error) {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err == nil {
		req.Header["Authorization"] = c.authorization
	}
	return req, err
}

// do returns a successful answer, whose body the caller closes.
func (c *Client) do(req *http.Request) (*http.Response, error) {
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && req.Context().Err() == nil {
			return nil, fmt.Errorf("%w at %s (%w)", ErrNotRunning, c.url, op.Err)
		}
		return nil, fmt.Errorf("no answer from the peer at %s: %w", c.url, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer resp.Body.Close()
	p := new(Problem)
	if json.UnmarshalRead(io.LimitReader(resp.Body, smallBodyBytes), p) != nil || p.Type == "" {
		return nil, fmt.Errorf("%s answered %s", c.url, resp.Status)
	}
	return nil, p
}

func (c *Client) open(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Response, error) {
	req, err := c.request(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	return c.do(req)
}

func (c *Client) download(ctx context.Context, path string, query url.Values, w io.Writer) error {
	resp, err := c.open(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(w, resp.Body); errors.Is(err, io.ErrUnexpectedEOF) {
		return brokeOff(err)
	}
	return err
}

func brokeOff(err error) error {
	return fmt.Errorf("the peer's answer broke off and is incomplete; its log may say why: %w", err)
}

// answer decodes the outcome of do.
func answer[T any](resp *http.Response, err error) (v T, _ error) {
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	if err := json.UnmarshalRead(resp.Body, &v); err != nil {
		return v, brokeOff(err)
	}
	return v, nil
}

func (c *Client) get[T any](ctx context.Context, path string, query url.Values) (T, error) {
	return answer[T](c.open(ctx, http.MethodGet, path, query, nil)) //nolint:bodyclose // answer does.
}

func (c *Client) post[T any](ctx context.Context, path string, body any, idempotencyKey string) (v T, _ error) {
	data, err := json.Marshal(body)
	if err != nil {
		return v, explain(err)
	}
	req, err := c.request(ctx, http.MethodPost, path, nil, bytes.NewReader(data))
	if err != nil {
		return v, err
	}
	req.Header["Content-Type"] = jsonType
	if idempotencyKey != "" {
		req.Header["Idempotency-Key"] = []string{idempotencyKey}
	}
	return answer[T](c.do(req)) //nolint:bodyclose // answer does.
}

// Status says whether the peer is in sync, with whom, and what is wrong.
func (c *Client) Status(ctx context.Context) (node.Status, error) {
	return c.get[node.Status](ctx, "/v1/status", nil)
}

// Sync returns once the peer and its neighbours hold all that each held at the
// call. A timeout of zero means DefaultSyncTimeout.
func (c *Client) Sync(ctx context.Context, timeout time.Duration) (node.Status, error) {
	return c.post[node.Status](ctx, "/v1/sync", syncRequest{Duration(timeout)}, "")
}

// Members lists the store's members and open invitations.
func (c *Client) Members(ctx context.Context) (node.Roster, error) {
	return c.get[node.Roster](ctx, "/v1/members", nil)
}

// Invite makes a ticket.
func (c *Client) Invite(ctx context.Context, req InviteRequest) (Invitation, error) {
	return c.post[Invitation](ctx, "/v1/invitations", req, "")
}

// Revoke cuts a member off or cancels an invitation.
func (c *Client) Revoke(ctx context.Context, id string) (Revocation, error) {
	return c.post[Revocation](ctx, "/v1/revocations", revokeRequest{id}, "")
}

// Connect dials a member at a multiaddr.
func (c *Client) Connect(ctx context.Context, addr string) error {
	_, err := c.post[Connection](ctx, "/v1/connections", Connection{addr}, "")
	return err
}

// Backup copies a snapshot of the peer to w. It includes the peer's secret key.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/v1/backup", nil, w)
}

// Verify checks everything that the peer has on disk. Progress may be nil.
func (c *Client) Verify(ctx context.Context, progress crdtstore.Progress) (crdtstore.Report, error) {
	resp, err := c.open(ctx, http.MethodPost, "/v1/verify", nil, nil)
	if err != nil {
		return crdtstore.Report{}, err
	}
	defer resp.Body.Close()
	for decoder := jsontext.NewDecoder(resp.Body); ; {
		var line verifyLine
		if err := json.UnmarshalDecode(decoder, &line); err != nil {
			return crdtstore.Report{}, brokeOff(err)
		} else if line.Report != nil {
			return *line.Report, nil
		} else if progress != nil {
			progress(line.Done, line.Total)
		}
	}
}

// DashboardURL returns a link that opens the dashboard once. Its secret is in
// the fragment, which browsers send to nobody.
func (c *Client) DashboardURL(ctx context.Context) (string, error) {
	login, err := c.post[Login](ctx, "/v1/logins", struct{}{}, "")
	if err != nil {
		return "", err
	}
	return c.url + dashboardPath + "#code=" + login.Code, nil
}
