//===- Header.cpp - The C header of a library -----------------------------===//
//
// Plain C that states every shape. Names from the model are escaped.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Text.h"
#include "pantile/Target/CPU/Library.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::cpu;

/// {0} is the name, {1} the statuses, {2} what `run` takes, {3} its parameters,
/// {4} those for the sizes, and {5} the instruction set.
static constexpr const char *kHeader =
    R"(/* The model {0}, compiled by pantile for {5}. */

#ifndef PANTILE_{0}_H
#define PANTILE_{0}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* An instance. Each has its own memory, so instances can run side by side, but
   one instance runs one call at a time. */
typedef struct {0}_model {0}_model;

typedef enum {0}_status {{
{1}} {0}_status;

/* Zero the struct, then set struct_size to its sizeof. */
typedef struct {0}_options {{
  size_t struct_size;
  /* The threads that a run uses, the caller's included. 0 is one for each core. */
  int threads;
  /* If set, the instance starts no threads. This must call task(data, i) once for
     each i below count, on any threads in any order, and then return. */
  void (*parallel_for)(void *context, int count,
                       void (*task)(void *data, int index), void *data);
  void *parallel_for_context;
  /* A weights file to use. If the library holds no weights, the default is
     {0}.weights in the current directory. */
  const char *weights_path;
} {0}_options;

/* options may be NULL. */
{0}_status {0}_create(const {0}_options *options, {0}_model **model);
void {0}_destroy({0}_model *model);

/* Tensors are dense and row-major. No output may overlap another buffer.
{2}*/
{0}_status {0}_run({0}_model *model{3});

/* Writes the dimensions of the output with this index, counted from 0. */
{0}_status {0}_output_shape(int index{4}, int64_t *shape);

/* The same two for generic callers: buffers holds the inputs, then the outputs. */
{0}_status {0}_run_packed({0}_model *model, void *const *buffers, const int64_t *sizes);
{0}_status {0}_output_shape_packed(int index, const int64_t *sizes, int64_t *shape);

/* Clears the state that the model keeps from run to run. */
void {0}_reset({0}_model *model);

/* From now on, each run adds the time of each step that manifest.json lists to
   its entry of nanoseconds. NULL turns that off. */
void {0}_profile({0}_model *model, int64_t *nanoseconds);

const char *{0}_status_message({0}_status status);

#ifdef __cplusplus
}
#endif

#endif
)";

static std::string getCType(ElementType type) {
  if (type == ElementType::F32 || type == ElementType::F64)
    return type == ElementType::F32 ? "float" : "double";
  // Booleans and 16-bit floats are passed as their bits.
  return formatv("{0}int{1}_t", getName(type).starts_with("i") ? "" : "u",
                 8 * getByteSize(type));
}

std::string cpu::describeCpus(ArrayRef<Compiled> variants) {
  return join(map_range(variants,
                        [](const Compiled &variant) {
                          return variant.library.machine.describe();
                        }),
              ",");
}

std::string cpu::generateHeader(const Library &library, StringRef cpus) {
  const nn::Signature &signature = library.signature;
  std::string statuses, described, parameters, sizes;
  for (auto [value, status] : enumerate(runtime::kStatusNames))
    statuses += formatv("  {0} = {1}{2} /* {3} */\n",
                        library.getSymbol(status.constant), value,
                        value + 1 < std::size(runtime::kStatusNames) ? "," : "",
                        status.message);

  IdentifierPool names;
  for (StringRef taken : {"model", "index", "shape"})
    names.reserve(taken);
  auto addPort = [&](const nn::Port &port, StringRef qualifier) {
    std::string name = names.claim(port.name);
    described += formatv("     {0}: {1}{2}\n", name, getName(port.element),
                         escapeForComment(nn::formatShape(port.shape)));
    parameters +=
        formatv(",\n    {0}{1} *{2}", qualifier, getCType(port.element), name);
  };
  for (const nn::Port &input : signature.inputs)
    addPort(input, "const ");
  for (nn::SymbolAttr symbol : signature.symbols) {
    std::string name = names.claim(symbol.getName());
    described += formatv("     {0}: from {1} to {2}\n", name, symbol.getMin(),
                         symbol.getMax());
    parameters += ",\n    int64_t " + name;
    sizes += ", int64_t " + name;
  }
  for (const nn::Port &output : signature.outputs)
    addPort(output, "");
  return formatv(kHeader, signature.name, statuses, described, parameters,
                 sizes, cpus);
}
