//===- Manifest.cpp - The description of a compiled model -----------------===//
//
// A reader ignores keys that it does not know, so a later release can add some
// without a new format number.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Manifest.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;

static constexpr int64_t kFormat = 1;

std::string Manifest::Port::formatType() const {
  return (getName(type) + "[" + join(shape, ", ") + "]").str();
}

Manifest Manifest::get(const nn::Signature &signature) {
  Manifest manifest{.name = signature.name};
  for (nn::SymbolAttr symbol : signature.symbols)
    manifest.sizes.push_back(
        {symbol.getName().str(), symbol.getMin(), symbol.getMax()});
  auto describe = [](ArrayRef<nn::Port> ports, std::vector<Port> &described) {
    for (const nn::Port &port : ports) {
      described.push_back({port.name, port.element});
      for (nn::Size size : port.shape) {
        described.back().shape.push_back(size.str());
        described.back().maxShape.push_back(size.getMax());
      }
    }
  };
  describe(signature.inputs, manifest.inputs);
  describe(signature.outputs, manifest.outputs);
  return manifest;
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

namespace pantile {
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): LLVM
// finds these by name.
static json::Value toJSON(const Manifest::DynamicSize &size) {
  return json::Object{
      {"name", json::fixUTF8(size.name)}, {"min", size.min}, {"max", size.max}};
}

static json::Value toJSON(const Manifest::Port &port) {
  json::Array shape;
  for (auto [size, most] : zip(port.shape, port.maxShape))
    shape.push_back(size == std::to_string(most) ? json::Value(most)
                                                 : json::fixUTF8(size));
  return json::Object{{"name", json::fixUTF8(port.name)},
                      {"type", getName(port.type)},
                      {"shape", std::move(shape)},
                      {"max_shape", port.maxShape}};
}

static json::Value toJSON(const Manifest::Step &step) {
  return json::Object{
      {"kernel", step.kernel},
      {"layers", json::Array(map_range(step.layers, json::fixUTF8))},
      {"flops", step.flops},
      {"bytes", step.bytes},
      {"schedule", step.schedule},
      {"after", step.after}};
}

static json::Value toJSON(const Manifest::Buffer &buffer) {
  return json::Object{{"layer", json::fixUTF8(buffer.layer)},
                      {"offset", buffer.offset},
                      {"bytes", buffer.bytes},
                      {"first", buffer.first},
                      {"last", buffer.last}};
}

static bool fromJSON(const json::Value &value, Manifest::DynamicSize &size,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("name", size.name) &&
         object.map("min", size.min) && object.map("max", size.max);
}

static bool fromJSON(const json::Value &value, Manifest::Port &port,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  std::string type;
  if (!object || !object.map("name", port.name) || !object.map("type", type) ||
      !object.map("max_shape", port.maxShape))
    return false;
  const json::Array *shape = value.getAsObject()->getArray("shape");
  std::optional<ElementType> element = parseElementType(type);
  if (!element || !shape || shape->size() != port.maxShape.size()) {
    path.report("expected a type and a shape");
    return false;
  }
  port.type = *element;
  for (auto [size, most] : zip(*shape, port.maxShape))
    port.shape.emplace_back(size.getAsString().value_or(std::to_string(most)));
  return true;
}

static bool fromJSON(const json::Value &value, Manifest::Step &step,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("kernel", step.kernel) &&
         object.map("layers", step.layers) &&
         object.mapOptional("flops", step.flops) &&
         object.mapOptional("bytes", step.bytes) &&
         object.mapOptional("schedule", step.schedule) &&
         object.mapOptional("after", step.after);
}

static bool fromJSON(const json::Value &value, Manifest::Buffer &buffer,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("layer", buffer.layer) &&
         object.map("offset", buffer.offset) &&
         object.map("bytes", buffer.bytes) &&
         object.map("first", buffer.first) && object.map("last", buffer.last);
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
} // namespace pantile

std::string Manifest::toJson() const {
  return formatv(
      "{0:2}\n",
      json::Value(json::Object{
          {"format", kFormat},
          {"name", name},
          {"target", device.empty() ? json::Object{{"cpu", cpu}}
                                    : json::Object{{"device", device}}},
          {"sizes", sizes},
          {"inputs", inputs},
          {"outputs", outputs},
          {"arena_bytes", arenaBytes},
          {"scratch_bytes", scratchBytes},
          {"weights_bytes", weightBytes},
          {"external_weights", hasExternalWeights},
          {"state", hasState},
          {"steps", steps},
          {"unit_steps", unitSteps},
          {"arena", arena}}));
}

Expected<Manifest> Manifest::read(StringRef directory) {
  std::string path = (directory + "/" + kFileName).str();
  auto file = mapFile(path);
  if (!file)
    return file.takeError();
  Expected<Manifest> manifest = fromJson((*file)->getBuffer());
  if (!manifest)
    return createFileError(path, manifest.takeError());
  return manifest;
}

Expected<Manifest> Manifest::fromJson(StringRef text) {
  Expected<json::Object> parsed = parseJsonObject(text);
  if (!parsed)
    return parsed.takeError();
  if (parsed->getInteger("format") != kFormat)
    return createStringError("not a manifest that this release can read");

  Manifest manifest;
  if (const json::Object *target = parsed->getObject("target")) {
    manifest.cpu = target->getString("cpu").value_or("");
    manifest.device = target->getString("device").value_or("");
  }
  json::Value value = std::move(*parsed);
  json::Path::Root root;
  json::ObjectMapper object(value, root);
  if (!object.map("name", manifest.name) ||
      !object.map("sizes", manifest.sizes) ||
      !object.map("inputs", manifest.inputs) ||
      !object.map("outputs", manifest.outputs) ||
      !object.map("arena_bytes", manifest.arenaBytes) ||
      !object.map("scratch_bytes", manifest.scratchBytes) ||
      !object.map("weights_bytes", manifest.weightBytes) ||
      !object.map("external_weights", manifest.hasExternalWeights) ||
      !object.map("state", manifest.hasState) ||
      !object.map("steps", manifest.steps) ||
      !object.mapOptional("unit_steps", manifest.unitSteps) ||
      !object.mapOptional("arena", manifest.arena))
    return root.getError();
  return manifest;
}
