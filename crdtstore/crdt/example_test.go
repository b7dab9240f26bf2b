package crdt_test

import (
	"fmt"
	"log"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Two replicas write while apart, then swap their updates.
func ExampleMemory() {
	shop, depot := crdt.NewMemory(crdt.Replica{1}), crdt.NewMemory(crdt.Replica{2})

	sold, err := shop.Update(func(tx *crdt.Tx) error {
		if err := tx.Counter("stock").Add(-3); err != nil {
			return err
		}
		return tx.Map("orders").Set("open").Add([]byte("order-17"))
	})
	if err != nil {
		log.Fatal(err)
	}
	delivered, err := depot.Update(func(tx *crdt.Tx) error {
		if err := tx.Register("last-delivery").Set([]byte("Monday")); err != nil {
			return err
		}
		return tx.Counter("stock").Add(10)
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := shop.Apply(delivered); err != nil {
		log.Fatal(err)
	}
	if err := depot.Apply(sold); err != nil {
		log.Fatal(err)
	}

	for v, err := range depot.Reader().Export("") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(v.Key, string(v.Value))
	}
	fmt.Println(shop.Digest() == depot.Digest())
	// Output:
	// last-delivery "Monday"
	// orders {"open":{"type":"set","value":["order-17"]}}
	// stock 7
	// true
}

// A remove takes only the adds that it has seen.
func ExampleORSetDelta() {
	red := []byte("red")
	first := crdt.ORSetDelta{}.Add(red, crdt.Dot{Replica: crdt.Replica{1}, Counter: 1})
	removal := crdt.ORSetDelta{}.Remove(red, first.Adds(red)...)
	concurrent := crdt.ORSetDelta{}.Add(red, crdt.Dot{Replica: crdt.Replica{2}, Counter: 1})

	fmt.Println(removal.Merge(first).Has(red))
	fmt.Println(removal.Merge(first).Merge(concurrent).Has(red))
	// Output:
	// false
	// true
}
