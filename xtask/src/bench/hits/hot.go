package main

import (
	"os"
	"strconv"
)

func add(balance, amount int) int {
	return balance + amount
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	total := 0
	for number := 0; number < count; number++ {
		total = add(total, number)
	}
}
