//===- Device.cpp - The FPGAs that designs are made for -------------------===//
//
// Where a part is sold on several boards, the bandwidth is the slowest one's.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Files.h"
#include "pantile/Target/HLS/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

Resources &Resources::operator+=(const Resources &other) {
  for (Kind kind : getKinds())
    this->*kind.amount += other.*kind.amount;
  return *this;
}

Resources Resources::operator*(double factor) const {
  Resources scaled;
  for (Kind kind : getKinds())
    scaled.*kind.amount =
        std::llround(static_cast<double>(this->*kind.amount) * factor);
  return scaled;
}

std::optional<Resources::Kind>
Resources::findExcess(const Resources &budget) const {
  for (Kind kind : getKinds())
    if (this->*kind.amount > budget.*kind.amount)
      return kind;
  return std::nullopt;
}

Resources Device::getBudget() const {
  return {resources.dsp * 8 / 10, resources.bram18 * 8 / 10,
          resources.uram * 8 / 10, resources.lut * 7 / 10,
          resources.ff * 8 / 10};
}

static Expected<Device> readDevice(StringRef path) {
  auto file = mapFile(path);
  if (!file)
    return file.takeError();
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  Expected<json::Object> parsed = parseJsonObject(text);
  if (!parsed)
    return createFileError(path, parsed.takeError());
  auto lacks = [&](const Twine &what) {
    return createFileError(path, createStringError("a device needs " + what));
  };

  // The part is written into Tcl.
  StringRef part = parsed->getString("part").value_or("");
  if (part.empty() ||
      !all_of(part, [](char c) { return isAlnum(c) || c == '-' || c == '_'; }))
    return lacks("a \"part\" of letters, digits and dashes");
  Device device{
      part.str(), part.str(), {}, parsed->getNumber("gb_per_s").value_or(0)};
  if (device.gigabytesPerSecond < 1e-3)
    return lacks("a positive number for \"gb_per_s\"");
  for (Resources::Kind kind : Resources::getKinds()) {
    int64_t amount = device.resources.*kind.amount =
                         parsed->getInteger(kind.name).value_or(-1);
    if (amount < 0 || amount > INT32_MAX)
      return lacks("a count for \"" + kind.name + "\"");
  }
  return device;
}

Expected<Device> Device::get(StringRef name) {
  if (name.ends_with_insensitive(".json"))
    return readDevice(name);
  const Device devices[] = {
      {"xc7z020", "xc7z020clg400-1", {220, 280, 0, 53'200, 106'400}, 2.1},
      {"vc707", "xc7vx485tffg1761-2", {2800, 2060, 0, 303'600, 607'200}, 12.8},
      {"kv260", "xck26-sfvc784-2LV-c", {1248, 288, 64, 117'120, 234'240}, 19.2},
      {"zcu104", "xczu7ev-ffvc1156-2-e", {1728, 624, 96, 230'400, 460'800}, 17},
      {"zcu102", "xczu9eg-ffvb1156-2-e", {2520, 1824, 0, 274'080, 548'160}, 17},
      {"vu9p",
       "xcvu9p-flga2104-2-i",
       {6840, 4320, 960, 1'182'240, 2'364'480},
       77},
      {"u250",
       "xcu250-figd2104-2L-e",
       {12'288, 5376, 1280, 1'728'000, 3'456'000},
       77},
      {"u280",
       "xcu280-fsvh2892-2L-e",
       {9024, 4032, 960, 1'303'680, 2'607'360},
       460},
      {"u55c",
       "xcu55c-fsvh2892-2L-e",
       {9024, 4032, 960, 1'303'680, 2'607'360},
       460}};
  for (const Device &device : devices)
    if (name.equals_insensitive(device.name))
      return device;
  return createStringError(
      (name.empty() ? "--target hls needs --device"
                    : "unknown device '" + name.str() + "'") +
      "; the devices are " +
      join(map_range(devices, [](const Device &each) { return each.name; }),
           ", ") +
      ", or a .json file");
}

mlir::FailureOr<Platform> hls::getPlatform(mlir::Operation *op, StringRef name,
                                           double clock, Resources caps) {
  Expected<Device> device = Device::get(name);
  if (!device)
    return emitError(op->getLoc(), toString(device.takeError()));
  return Platform::get(*device, clock, caps);
}

Platform Platform::get(Device device, double clockNanoseconds, Resources caps) {
  Resources budget = device.getBudget();
  for (Resources::Kind kind : Resources::getKinds())
    if (caps.*kind.amount >= 0)
      budget.*kind.amount =
          std::min(caps.*kind.amount, device.resources.*kind.amount);
  return {std::move(device), clockNanoseconds, budget};
}
