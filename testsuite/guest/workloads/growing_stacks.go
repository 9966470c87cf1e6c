// Calls descend 2,001 times in one chain, which makes Go move the stack several times.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func main() { fmt.Println(descend(2000)) }
