package main

type grid struct{ value uint64 }

func mix(value uint64) uint64 {
	return (value ^ (value >> 7)) * 0x9e3779b97f4a7c15 // the hot line
}

//go:noinline
func (g *grid) relax() {
	value := g.value
	for i := 0; i < 200000000; i++ {
		value = mix(value)
	}
	g.value = value
}

func main() {
	(&grid{1}).relax()
}
