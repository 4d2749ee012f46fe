//===- Training.cpp - The trainer, for Python -----------------------------===//
//
// The samples are read where they lie, so Python keeps their arrays alive. It
// also lets only one thread into a trainer at a time.
//
//===----------------------------------------------------------------------===//

#include "Training.h"
#include "Arrays.h"
#include "Gil.h"
#include "pantile/Driver/Trainer.h"
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace llvm;
using namespace pantile;
using namespace pantile::python;

namespace {
struct Handle {
  Handle(const Options &options, const TrainOptions &training,
         const nb::list &arrays, nb::handle labelArray) {
    std::vector<Tensor> inputs;
    for (nb::handle array : arrays)
      inputs.push_back(requireArray(array, "an input"));
    Tensor labels = requireArray(labelArray, "the labels");
    trainer = check(withoutGil([&] {
                      return Trainer::create(options, training, inputs, labels);
                    }),
                    kError);
  }

  std::unique_ptr<Trainer> trainer;
};
} // namespace

static nb::dict getWeights(const Handle &handle) {
  nb::dict arrays;
  for (const auto &[key, tensor] : check(handle.trainer->getWeights(), kError))
    arrays[toText(key)] = toArray(tensor);
  return arrays;
}

static nb::list getHistory(const Handle &handle, size_t first) {
  nb::list rows;
  for (const Epoch &epoch : handle.trainer->getHistory().drop_front(first)) {
    const std::optional<Metrics> &held = epoch.validation;
    rows.append(nb::make_tuple(epoch.training.loss, epoch.training.accuracy,
                               held ? std::optional(held->loss) : std::nullopt,
                               held ? held->accuracy : std::nullopt));
  }
  return rows;
}

void python::bindTraining(nb::module_ &module) {
  nb::class_<TrainOptions>(module, "TrainOptions")
      .def(nb::init<>())
      .def_rw("rate", &TrainOptions::rate)
      .def_rw("rate_decay", &TrainOptions::rateDecay)
      .def_rw("batch", &TrainOptions::batch)
      .def_rw("epochs", &TrainOptions::epochs)
      .def_rw("seed", &TrainOptions::seed)
      .def_rw("shuffle", &TrainOptions::shuffle)
      .def_rw("validation", &TrainOptions::validation)
      .def_rw("output", &TrainOptions::output)
      .def_rw("resume", &TrainOptions::resume)
      .def_rw("threads", &TrainOptions::threads)
      .def("set_objective",
           [](TrainOptions &options, bool crossEntropy, bool adam,
              double momentum, double decay, std::vector<std::string> frozen) {
             options.objective = {crossEntropy ? Loss::CrossEntropy
                                               : Loss::SquaredError,
                                  adam ? Optimizer::Adam : Optimizer::SGD,
                                  momentum, decay, std::move(frozen)};
           });

  nb::class_<Handle>(module, "Trainer")
      .def(nb::init<const Options &, const TrainOptions &, const nb::list &,
                    nb::handle>())
      .def("step",
           [](Handle &handle) {
             return check(withoutGil([&] { return handle.trainer->step(); }),
                          kError);
           })
      .def("save",
           [](Handle &handle) {
             check(withoutGil([&] { return handle.trainer->save(); }), kError);
           })
      .def("get_weights", getWeights)
      .def("get_history", getHistory)
      .def("count_epochs", [](const Handle &handle) {
        return handle.trainer->getHistory().size();
      });

  module.def("get_input_names", [](const Options &options) {
    nb::list names;
    Manifest model = check(Trainer::describe(options), kCompileError);
    for (const Manifest::Port &port : model.inputs)
      names.append(toText(port.name));
    return names;
  });
}
