#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

struct Entry {
    std::string name;
    int amount;
};

static int twice(int n) { return n * 2; } // @inside

static int total(const std::vector<Entry> &entries) {
    int balance = 0;
    for (const Entry &entry : entries) {
        int amount = entry.amount;
        amount = twice(amount) / 2; // @double
        balance += amount;          // @add
    }
    return balance;
}

static void explode() {
    int limit = 41;
    throw std::out_of_range("over " + std::to_string(limit)); // @crash
}

static void spin() {
    std::cout << "ready" << std::endl;
    long ticks = 0;
    for (;;) {
        ticks++; // @tick
        if (ticks % 20 == 0) std::cout << "tick" << std::endl;
        usleep(5000);
    }
}

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "echo") {
        std::string line;
        std::getline(std::cin, line);
        std::cout << "got " << line << "\ncolour " << std::getenv("COLOUR") << "\n";
        return 0;
    }
    if (mode == "crash") explode();
    if (mode == "spin") spin();
    std::vector<Entry> entries{{"tea", 3}, {"cake", 4}};
    int result = total(entries); // @call
    std::cout << "total " << result << "\n";
    return 3;
}
