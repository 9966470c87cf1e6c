// Goroutines whose stacks grow and move, and which change threads, while calls are pending.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func work(n int) int {
	var pad [512]int
	pad[n%512] = n
	if n == 0 {
		return 0
	}
	runtime.Gosched()
	return work(n-1) + 1 + pad[(n+1)%512]
}

func main() {
	done := make(chan int)
	for i := 0; i < 8; i++ {
		go func(depth int) { done <- work(depth) }(70 + i)
	}
	sum := 0
	for i := 0; i < 8; i++ {
		sum += <-done
	}
	fmt.Println("sum", sum)
}
