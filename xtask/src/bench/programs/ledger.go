package main

import "fmt"

type entry struct{ amount int }

func total(entries []entry) int {
	balance := 0
	for _, entry := range entries {
		amount := entry.amount
		balance += amount
	}
	return balance
}

func main() {
	fmt.Println(total([]entry{{3}, {4}, {5}}))
}
