// Spends its time in Go that C has called, or with an argument in growing goroutines' stacks.
package main

/*
void c_outer(void);
*/
import "C"

import (
	"os"
	"syscall"
)

var sum int

func busy(seconds float64) bool {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()) < seconds*1e9
}

//go:noinline
func spin() {
	for i := 0; i < 20000000; i++ {
		sum += i
	}
}

//export calledBack
func calledBack() {
	for busy(0.5) {
		spin()
	}
}

// Its frame is larger than a new goroutine's whole stack.
//
//go:noinline
func needsStack(n int) int {
	var frame [4000]int
	frame[n] = n
	return frame[sum&1]
}

//go:noinline
func callsIt(n int) int {
	return needsStack(n) + 1
}

func goroutine(done chan int) {
	done <- callsIt(1)
}

func main() {
	if len(os.Args) == 1 {
		C.c_outer()
	}
	for done := make(chan int); busy(0.5); {
		for i := 0; i < 100; i++ {
			go goroutine(done)
			<-done
		}
	}
}
