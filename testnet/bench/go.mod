module github.com/plaitdb/plait/testnet/bench

go 1.26.0

require github.com/plaitdb/plait v0.0.0

require github.com/dchest/siphash v1.2.3 // indirect

replace github.com/plaitdb/plait => ../..
