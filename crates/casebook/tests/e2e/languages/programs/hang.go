package main

import (
	"os"
	"sync"
)

var both sync.WaitGroup

func transfer(from, to *sync.Mutex) {
	from.Lock()
	both.Done()
	both.Wait()
	to.Lock()
}

func main() {
	var a, b sync.Mutex
	both.Add(2)
	for _, pair := range [][]*sync.Mutex{{&a, &b}, {&b, &a}} {
		go transfer(pair[0], pair[1])
	}
	both.Wait()
	in, out, _ := os.Pipe()
	defer out.Close()
	in.Read(make([]byte, 1))
}
