# Compiles LeNet-5 to a static library and links it into a C program.
#
#   make run
#   make run WEIGHTS=lenet.safetensors IMAGE=digit.raw

PANTILE ?= ../../build/bin/pantile
WEIGHTS ?= random
BUILD ?= ../../build/embed
CFLAGS ?= -std=c99 -O2 -Wall -Wextra -pedantic

# The library needs nothing but libc.
$(BUILD)/classify: classify.c model
	$(CC) $(CFLAGS) -I"$(BUILD)" classify.c "$(BUILD)/liblenet.a" -o "$@"

# Always made again, since WEIGHTS may differ from the last time.
model:
	"$(PANTILE)" compile ../lenet.pnt --weights "$(WEIGHTS)" -o "$(BUILD)"

run: $(BUILD)/classify
	"$(BUILD)/classify" $(if $(IMAGE),"$(IMAGE)")

.PHONY: model run
