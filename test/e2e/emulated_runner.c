//===- emulated_runner.c - Run any model's library once, on files ---------===//
//
// usage: runner LIBRARY THREADS SIZE... -- FILE...
//
// Each file is a buffer of a model named `m`. It is read, placed just before a
// forbidden page, and written back after the run.
//
//===----------------------------------------------------------------------===//

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMost = 64 };

static void require(int holds, const char *message) {
  if (holds)
    return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void *allocateGuarded(size_t bytes) {
  size_t page = getpagesize(), usable = (bytes / page + 1) * page;
  char *start = mmap(NULL, usable + page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED && mprotect(start + usable, page, PROT_NONE) == 0,
          "cannot map a buffer");
  return start + usable - bytes;
}

int main(int argc, char **argv) {
  require(argc < kMost, "too many arguments");
  void *library = dlopen(argv[1], RTLD_NOW);
  require(library != NULL, dlerror());
  int (*create)(const void *, void **) = dlsym(library, "m_create");
  int (*run)(void *, void **, int64_t *) = dlsym(library, "m_run_packed");
  void (*destroy)(void *) = dlsym(library, "m_destroy");
  const char *(*describe)(int) = dlsym(library, "m_status_message");

  int64_t sizes[kMost];
  char **word = argv + 3;
  for (int64_t *size = sizes; strcmp(*word, "--") != 0; ++word)
    *size++ = atoll(*word);
  FILE *files[kMost];
  void *buffers[kMost];
  size_t bytes[kMost], count = 0;
  for (; *++word; ++count) {
    FILE *file = files[count] = fopen(*word, "r+");
    require(file && fseek(file, 0, SEEK_END) == 0, *word);
    bytes[count] = ftell(file);
    buffers[count] = allocateGuarded(bytes[count]);
    rewind(file);
    require(fread(buffers[count], 1, bytes[count], file) == bytes[count],
            *word);
  }

  struct {
    size_t size;
    int64_t threads;
  } options = {sizeof options, atoi(argv[2])};
  void *model = NULL;
  int status = create(&options, &model);
  if (status == 0)
    status = run(model, buffers, sizes);
  require(status == 0, describe(status));
  destroy(model);
  for (size_t index = 0; index < count; ++index) {
    rewind(files[index]);
    fwrite(buffers[index], 1, bytes[index], files[index]);
    require(fclose(files[index]) == 0, "cannot write a buffer");
  }
  return 0;
}
