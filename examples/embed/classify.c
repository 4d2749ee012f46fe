//===- classify.c - A C program with LeNet-5 inside -----------------------===//
//
// usage: classify [FILE]
//
// FILE holds 28 rows of 28 bytes, each a pixel's brightness. Without it, the
// program draws a stroke to classify.
//
//===----------------------------------------------------------------------===//

#include "lenet.h"

#include <stdbool.h>
#include <stdio.h>

enum { kSide = 28, kPixels = kSide * kSide, kClasses = 10 };

static bool readImage(const char *path, float *image) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    return false;
  }
  // Asking for one byte more shows up a file that is too long.
  unsigned char bytes[kPixels + 1];
  size_t count = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  if (count != kPixels) {
    fprintf(stderr, "%s: expected exactly %d bytes\n", path, kPixels);
    return false;
  }
  for (int i = 0; i < kPixels; ++i)
    image[i] = bytes[i] / 255.0f;
  return true;
}

static void drawStroke(float *image) {
  for (int row = 4; row < kSide - 4; ++row)
    image[row * kSide + 13] = image[row * kSide + 14] = 1.0f;
}

int main(int argc, char **argv) {
  float image[kPixels] = {0};
  if (argc < 2)
    drawStroke(image);
  else if (!readImage(argv[1], image))
    return 1;

  // All memory is allocated here, so a real program creates the model once and
  // runs it many times.
  lenet_model *model;
  lenet_status status = lenet_create(NULL, &model);
  float logits[kClasses];
  if (status == lenet_OK) {
    status = lenet_run(model, image, logits);
    lenet_destroy(model);
  }
  if (status != lenet_OK) {
    fprintf(stderr, "lenet: %s\n", lenet_status_message(status));
    return 1;
  }

  int best = 0;
  printf("logits:");
  for (int label = 0; label < kClasses; ++label) {
    printf(" %g", logits[label]);
    if (logits[label] > logits[best])
      best = label;
  }
  printf("\nclass: %d\n", best);
  return 0;
}
