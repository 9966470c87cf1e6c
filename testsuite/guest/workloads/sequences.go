// Passes the same values as sequences.cpp and sequences.rs.
package main

type Order struct {
	owner string
	sizes []int32
}

//go:noinline
func take(name string, words []string, order *Order) int {
	return len(name) + len(words) + len(order.sizes)
}

func main() {
	order := Order{owner: "an owner whose name is not short"}
	for size := int32(0); size < 20; size++ {
		order.sizes = append(order.sizes, -size)
	}
	take("first and more"[:5], []string{"a\"b", ""}, &order)
}
