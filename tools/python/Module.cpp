//===- Module.cpp - The native part of the Python package -----------------===//
//
// Binds the driver, and holds the one path that must be quick: a call whose
// arrays suit the compiled code as they are. Every other call goes to Python,
// which converts its inputs, compiles for them if need be, and words the
// errors. `_core.pyi` has the types.
//
//===----------------------------------------------------------------------===//

#include "Executable.h"
#include "Gil.h"
#include "Training.h"
#include "pantile/Driver/Driver.h"
#include "pantile/Tensor/Safetensors.h"
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

using namespace llvm;
using namespace pantile;
using namespace pantile::python;
using namespace nb::literals;

static nb::list toList(const Arrays &arrays) {
  nb::list list;
  for (const nb::object &array : arrays)
    list.append(array);
  return list;
}

/// The tensors do not keep `arrays` alive.
static NamedTensors viewArrays(const nb::dict &arrays) {
  NamedTensors tensors;
  for (auto [key, array] : arrays) {
    auto name = nb::cast<std::string>(key);
    tensors[name] = requireArray(array, "'" + name + "'");
  }
  return tensors;
}

namespace {
/// The base class of `pantile.Model`.
class Dispatcher {
public:
  void select(std::shared_ptr<Executable> executable) {
    names.clear();
    for (const Manifest::Port &port : executable->getManifest().inputs)
      names.push_back(toText(port.name));
    selected = std::move(executable);
  }

  nb::object call(const nb::args &inputs, const nb::kwargs &named) {
    Arrays arrays;
    for (nb::handle input : inputs)
      arrays.push_back(nb::borrow(input));
    std::optional<Arrays> outputs =
        named.empty() ? tryRun(arrays) : std::nullopt;
    if (!outputs)
      return nb::find(this).attr("_call")(inputs, named);
    if (outputs->size() == 1)
      return std::move(outputs->front());
    return nb::tuple(toList(*outputs));
  }

  /// Takes `(feeds)` or `(outputs, feeds)`.
  nb::object run(nb::handle first, nb::handle second) {
    nb::handle feeds = second.is_none() ? first : second;
    nb::handle wanted = second.is_none() ? second : first;
    Arrays arrays;
    if (wanted.is_none() && PyDict_CheckExact(feeds.ptr()) &&
        nb::len(feeds) == names.size()) {
      for (const nb::object &name : names)
        if (PyObject *array = PyDict_GetItem(feeds.ptr(), name.ptr()))
          arrays.push_back(nb::borrow(array));
      if (std::optional<Arrays> outputs = tryRun(arrays))
        return toList(*outputs);
    }
    return nb::find(this).attr("_run")(wanted, feeds);
  }

private:
  std::optional<Arrays> tryRun(const Arrays &arrays) const {
    // Another thread may select other code while this one runs.
    std::shared_ptr<Executable> executable = selected;
    if (!executable)
      return std::nullopt;
    SmallVector<Tensor, 4> inputs;
    for (const nb::object &array : arrays) {
      std::optional<Tensor> input = viewArray(array);
      if (!input)
        return std::nullopt;
      inputs.push_back(std::move(*input));
    }
    auto sizes = executable->getManifest().findSizes(inputs);
    if (sizes)
      return executable->run(inputs, *sizes);
    consumeError(sizes.takeError());
    return std::nullopt;
  }

  std::shared_ptr<Executable> selected;
  std::vector<nb::object> names;
};
} // namespace

static void bindOptions(nb::module_ &module) {
  nb::enum_<Target>(module, "Target")
      .value("cpu", Target::CPU)
      .value("hls", Target::HLS);
  nb::enum_<Precision> precision(module, "Precision");
  for (StringRef name : kPrecisionNames)
    precision.value(name.data(), *parsePrecision(name));
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("model", &Options::model)
      .def_rw("name", &Options::name)
      .def_rw("weights", &Options::weights)
      .def_rw("schedules", &Options::schedules)
      .def_rw("optimize", &Options::optimize)
      .def_rw("target", &Options::target)
      .def_rw("cpu", &Options::cpu)
      .def_rw("device", &Options::device)
      .def_rw("precision", &Options::precision)
      .def_rw("states", &Options::states)
      .def(
          "set_contents",
          [](Options &options, const nb::bytes &contents) {
            options.modelBytes = StringRef(contents.c_str(), contents.size());
          },
          nb::keep_alive<1, 2>())
      .def(
          "set_constants",
          [](Options &options, const nb::dict &arrays) {
            options.constants = viewArrays(arrays);
          },
          nb::keep_alive<1, 2>())
      .def("add_samples",
           [](Options &options, const std::string &file) {
             options.calibration.files.push_back(file);
           })
      .def("set_shape", [](Options &options, const std::string &name,
                           const std::vector<std::pair<int64_t, bool>> &shape) {
        SmallVector<DimensionSpec> &dimensions = options.shapes[name] = {};
        for (auto [size, isBound] : shape)
          dimensions.push_back({size, isBound});
      });
}

static nb::list describe(ArrayRef<Specialization::Port> ports) {
  nb::list list;
  for (const auto &[name, type, shape] : ports)
    list.append(
        nb::make_tuple(name, type ? getDtype(*type) : nb::none(), shape));
  return list;
}

static std::shared_ptr<Executable> loadModel(const Options &options,
                                             int threads) {
  std::unique_ptr<Model> model;
  Error error =
      withoutGil([&] { return load(options, threads).moveInto(model); });
  nb::object open;
  check(handleErrors(std::move(error),
                     [&](const SpecializationError &found) {
                       const Specialization &needs = found.needs;
                       open = nb::module_::import_("pantile.errors")
                                  .attr("SpecializationError")(
                                      toText(found.getMessage()),
                                      describe(needs.inputs),
                                      describe(needs.outputs), needs.shapes,
                                      needs.values);
                     }),
        kCompileError);
  if (!open)
    return std::make_shared<Executable>(std::move(model), threads);
  PyErr_SetObject(open.type().ptr(), open.ptr());
  throw nb::python_error();
}

static nb::list runChecked(Executable &executable, const nb::tuple &arrays) {
  SmallVector<Tensor, 4> inputs;
  for (auto [port, array] : zip(executable.getManifest().inputs, arrays))
    inputs.push_back(requireArray(array, "input '" + port.name + "'"));
  return toList(executable.run(
      inputs, check(executable.getManifest().findSizes(inputs), kInputError)));
}

/// What `linkImage` needs, or None if the code is not in memory.
static nb::object getImage(const Executable &executable) {
  CpuModel *model = executable.getCpuModel();
  if (!model || model->getObject().empty())
    return nb::none();
  return nb::make_tuple(
      model->getManifest().toJson(),
      nb::bytes(model->getObject().data(), model->getObject().size()),
      toArray(model->getWeights()));
}

static std::shared_ptr<Executable> linkImage(const std::string &manifest,
                                             const nb::bytes &object,
                                             nb::handle array, int threads) {
  // Kernels count on the alignment that `allocate` gives.
  ArrayRef<char> bytes = requireArray(array, "the weights").getBytes();
  Tensor weights =
      check(Tensor::allocate(ElementType::U8, std::ssize(bytes)), kError);
  copy(bytes, weights.getMutableBytes().begin());
  return std::make_shared<Executable>(
      check(CpuModel::link(check(Manifest::fromJson(manifest), kError),
                           {object.c_str(), object.size()}, weights, threads),
            kError),
      threads);
}

// NOLINTNEXTLINE(readability-identifier-naming): the macro makes up names.
NB_MODULE(_core, module) {
  importNumPy();
  // A model may well live until the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = PANTILE_VERSION;
  bindOptions(module);
  bindTraining(module);

  nb::class_<Executable>(module, "Executable")
      .def_prop_ro("manifest",
                   [](const Executable &executable) {
                     return executable.getManifest().toJson();
                   })
      .def_prop_ro("image", getImage)
      .def("run", runChecked)
      .def("reset", &Executable::reset);
  nb::class_<Dispatcher>(module, "Dispatcher")
      .def(nb::init<>())
      .def("_select", &Dispatcher::select)
      .def("__call__", &Dispatcher::call)
      .def("run", &Dispatcher::run, "output_names"_a.none() = nb::none(),
           "input_feed"_a.none() = nb::none());

  module.def("load", loadModel);
  module.def("link", linkImage);
  module.def("write", [](const Options &options, const std::string &directory) {
    check(withoutGil([&] { return compile(options, directory); }),
          kCompileError);
  });
  module.def("write_safetensors",
             [](const std::string &path, const nb::dict &arrays) {
               check(writeSafetensors(path, viewArrays(arrays)), kError);
             });
  module.def("from_dlpack", fromDlpack);
  module.def("get_dtype", [](const std::string &name) {
    return getDtype(parseElementType(name).value());
  });
}
