#include <stdlib.h>

long add(long balance, long amount) {
  return balance + amount;
}

int main(int argc, char **argv) {
  long total = 0, count = atol(argv[1]);
  for (long number = 0; number < count; number++) total = add(total, number);
}
