package main

type grid struct{ value uint64 }

// A sample lands after the slow instruction, so the last product's time may go to the caller.
// With eight of them, most of it stays here on any CPU.
func mix(v uint64) uint64 {
	const k = 0x9e3779b97f4a7c15
	return (((((((v*k^1)*k^2)*k^3)*k^4)*k^5)*k^6)*k^7)*k ^ 8 // the hot line
}

//go:noinline
func (g *grid) relax() {
	value := g.value
	for i := 0; i < 40000000; i++ {
		value = mix(value)
	}
	g.value = value
}

func main() {
	(&grid{1}).relax()
}
