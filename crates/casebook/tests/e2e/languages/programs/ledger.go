package main

import (
	"bufio"
	"fmt"
	"os"
	"time"
)

type Entry struct {
	name   string
	amount int
}

func double(n int) int { return n * 2 } // @inside

func total(entries []Entry) int {
	balance := 0
	for _, entry := range entries {
		amount := entry.amount
		amount = double(amount) / 2 // @double
		balance += amount           // @add
	}
	return balance
}

func explode() {
	limit := 41
	panic(fmt.Sprint("over ", limit)) // @crash
}

func spin() {
	fmt.Println("ready")
	ticks := 0
	for {
		ticks++ // @tick
		if ticks%20 == 0 {
			fmt.Println("tick")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func main() {
	switch append(os.Args, "")[1] {
	case "echo":
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		fmt.Print("got ", line)
		fmt.Println("colour", os.Getenv("COLOUR"))
		return
	case "crash":
		explode()
	case "spin":
		spin()
	}
	entries := []Entry{{"tea", 3}, {"cake", 4}}
	result := total(entries) // @call
	fmt.Println("total", result)
	os.Exit(3)
}
