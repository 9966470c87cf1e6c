// Calls three functions with frames of different sizes 2,001 times each, in chains that make Go move the stack.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func descendWide(depth int) int {
	var room [100]int
	if depth > 0 {
		room[depth%len(room)] = descendWide(depth-1) + 1
	}
	return room[depth%len(room)]
}

//go:noinline
func descendHuge(depth int) int {
	var room [1000]int
	if depth > 0 {
		room[depth%len(room)] = descendHuge(depth-1) + 1
	}
	return room[depth%len(room)]
}

func main() { fmt.Println(descend(2000), descendWide(2000), descendHuge(2000)) }
