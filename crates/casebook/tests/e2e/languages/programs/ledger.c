#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Entry {
    const char *name;
    int amount;
};

// A pointer would not say how many entries there are.
struct Entries {
    struct Entry first, second;
};

static int twice(int n) { return n * 2; } // @inside

static int total(struct Entries entries) {
    int balance = 0;
    for (int i = 0; i < 2; i++) {
        struct Entry *entry = i ? &entries.second : &entries.first;
        int amount = entry->amount;
        amount = twice(amount) / 2; // @double
        balance += amount;          // @add
    }
    return balance;
}

static void explode(void) {
    int limit = 41;
    *(volatile int *)NULL = limit; // @crash
}

static void spin(void) {
    puts("ready");
    long ticks = 0;
    for (;;) {
        ticks++; // @tick
        if (ticks % 20 == 0) {
            puts("tick");
            fflush(stdout);
        }
        usleep(5000);
    }
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "echo")) {
        char line[80];
        printf("got %s", fgets(line, sizeof line, stdin));
        fprintf(stderr, "colour %s\n", getenv("COLOUR"));
        return 0;
    }
    if (!strcmp(mode, "crash")) explode();
    if (!strcmp(mode, "spin")) spin();
    struct Entries entries = {{"tea", 3}, {"cake", 4}};
    int result = total(entries); // @call
    printf("total %d\n", result);
    return 3;
}
