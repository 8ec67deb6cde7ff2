#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t all;

static void *transfer(void *first) {
    long from = (long)first;
    pthread_mutex_lock(&locks[from]);
    pthread_barrier_wait(&all);
    pthread_mutex_lock(&locks[1 - from]);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&all, NULL, 3);
    for (long i = 0; i < 2; i++) pthread_create(&thread, NULL, transfer, (void *)i);
    pthread_barrier_wait(&all);
    int ends[2];
    char byte;
    pipe(ends);
    return read(ends[0], &byte, 1);
}
