//===- Tuner.cpp - Search for a faster schedule by measuring --------------===//
//
// Each layer climbs from the compiler's plan, one decision at a time. Among
// many trials some win by chance, so a move must win again in a build of its
// own, and once more at the end against a new build of the compiler's plan.
//
//===----------------------------------------------------------------------===//

#include "../CpuFlow.h"
#include "Layers.h"
#include "Race.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Frontend/Language/Language.h"
#include "llvm/ADT/StringSet.h"
#include <chrono>
#include <map>

using namespace mlir;
using namespace pantile;
using namespace pantile::tuning;

static constexpr StringLiteral kTrialFile = "<trial>";
static constexpr int kTrialRounds = 11, kFinalRounds = 21;
/// Half of what the accuracy contract allows, as the reference is in f32 too.
static constexpr double kLargestError = 5e-5;

namespace {
using Clock = std::chrono::steady_clock;
/// By the number of a layer.
using Choices = std::map<size_t, Choice>;

/// The model under one schedule.
struct Build {
  std::unique_ptr<Model> model;
  llvm::StringMap<LayerPlan> plans;
  std::vector<Tensor> outputs;

  CpuModel &get() const { return static_cast<CpuModel &>(*model); }
};

class Tuner {
public:
  Tuner(Session &session, const TuneOptions &request)
      : session(session), request(request),
        original(std::move(session.module)) {}

  FailureOr<Tuning> run();

private:
  LogicalResult start();
  /// Gives each kernel at most one move that it has not had.
  Choices propose();
  /// Tries `moves`, and keeps those that win twice.
  void tryMoves(Choices moves);
  bool isAccurate(const Build &build);
  FailureOr<Tuning> finish();

  std::string write(const Choices &choices) const;
  LogicalResult applySchedule(StringRef schedule);
  FailureOr<Build> build(StringRef schedule);
  /// Builds `chosen` with `moves`, less those that the compiler refuses.
  FailureOr<Build> buildLegal(Choices &moves);
  Race race(const Build &before, const Build &after, int rounds) {
    return {before.get(), after.get(), workload, rounds, request};
  }
  /// Leaves the moves that won, and returns whether all did.
  bool keepWinners(const Race &race, Choices &moves) const;
  double getElapsed() const {
    return std::chrono::duration<double>(Clock::now() - began).count();
  }

  Session &session;
  const TuneOptions &request;
  Clock::time_point began = Clock::now();
  OwningOpRef<ModuleOp> original;
  NamedTensors weights;
  Workload workload;
  std::vector<Layer> layers;
  /// For each layer, the directives that it has had.
  std::vector<llvm::StringSet<>> tried;
  Choices chosen;
  Build best;
  /// The results of the direct algorithms, once they are needed.
  std::vector<Tensor> reference;
  double shareLeft = 1;
  Tuning result;
};
} // namespace

std::string Tuner::write(const Choices &choices) const {
  std::string text = "schedule cpu {\n";
  for (const auto &[number, choice] : choices)
    for (const std::string &path : layers[number].paths)
      text += "  \"" + kernel::getSelector(path) + "\": " + choice.toString() +
              "\n";
  return text + "}\n";
}

LogicalResult Tuner::applySchedule(StringRef schedule) {
  session.module = original->clone();
  session.weights = weights;
  llvm::SourceMgr sources;
  unsigned buffer = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(schedule, kTrialFile), SMLoc());
  return importSchedule(sources, buffer, *session.module);
}

FailureOr<Build> Tuner::build(StringRef schedule) {
  if (failed(applySchedule(schedule)) ||
      failed(planForCpu(session, /*isDirect=*/false)))
    return failure();
  Build built{.plans =
                  readPlans(*session.module->getOps<func::FuncOp>().begin())};
  if (failed(applySchedule(schedule)))
    return failure();
  FailureOr<std::unique_ptr<Model>> model =
      loadForCpu(session, request.threads);
  if (failed(model))
    return failure();
  built.model = std::move(*model);
  if (workload.inputs.empty() &&
      failed(session.report(request.getInputs(built.model->getManifest())
                                .moveInto(workload.inputs))))
    return failure();
  if (failed(session.report(
          built.model->run(workload.inputs).moveInto(built.outputs))))
    return failure();
  return built;
}

FailureOr<Build> Tuner::buildLegal(Choices &moves) {
  while (!moves.empty()) {
    Choices all = moves;
    all.insert(chosen.begin(), chosen.end());
    // The block's first line is its heading, and lines count from 1.
    SmallVector<size_t> owners(2, layers.size());
    for (size_t number : llvm::make_first_range(all))
      owners.append(layers[number].paths.size(), number);
    size_t refused = 0;
    ScopedDiagnosticHandler handler(&session.context, [&](Diagnostic &error) {
      if (auto place = error.getLocation()->findInstanceOf<FileLineColLoc>();
          place && place.getFilename() == kTrialFile)
        refused += moves.erase(owners[place.getLine()]);
    });
    FailureOr<Build> built = build(write(all));
    if (succeeded(built) || refused == 0)
      return built;
  }
  return failure();
}

LogicalResult Tuner::start() {
  session.module = original->clone();
  if (failed(session.readWeights()))
    return failure();
  weights = session.weights;
  FailureOr<Build> built = build("");
  if (failed(built) || failed(applySchedule("")) ||
      failed(session.run(*session.module, session.getGraphPhase())))
    return failure();
  best = std::move(*built);
  const Manifest &manifest = best.model->getManifest();
  layers =
      findLayers(*session.module->getOps<func::FuncOp>().begin(), manifest);
  tried.resize(layers.size());
  workload.sizes = cantFail(manifest.findSizes(workload.inputs));
  best.get().reset();
  return session.report(
      best.model->run(workload.inputs).moveInto(workload.outputs));
}

Choices Tuner::propose() {
  cpu::Machine machine = cantFail(cpu::Machine::get(session.options.cpu));
  // Layers that share a kernel take turns.
  auto order = llvm::to_vector(llvm::seq(layers.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(tried[a].size(), a) < std::pair(tried[b].size(), b);
  });
  Choices moves;
  DenseSet<int64_t> busy;
  for (size_t number : order) {
    const Layer &layer = layers[number];
    auto kernels = llvm::map_to_vector(
        layer.paths, [&](StringRef path) { return best.plans[path].kernel; });
    if (llvm::any_of(kernels,
                     [&](int64_t kernel) { return busy.contains(kernel); }))
      continue;
    Choice now = chosen.contains(number) ? chosen[number] : Choice();
    for (const Choice &move :
         listMoves(layer, now, best.plans[layer.paths.front()], machine)) {
      if (!tried[number].insert(move.toString()).second)
        continue;
      moves[number] = move;
      busy.insert_range(kernels);
      break;
    }
  }
  return moves;
}

/// The largest error of any output, as a share of its largest finite value.
static double getError(ArrayRef<Tensor> outputs, ArrayRef<Tensor> reference) {
  double worst = 0;
  for (auto [actual, expected] : llvm::zip_equal(outputs, reference)) {
    if (expected.getElementType() != ElementType::F32)
      continue;
    double error = 0, largest = 0;
    for (auto [x, y] : llvm::zip_equal(actual.getValues<float>(),
                                       expected.getValues<float>())) {
      if (!std::isfinite(y))
        continue;
      error = std::isfinite(x) ? std::max<double>(error, std::abs(x - y))
                               : HUGE_VAL;
      largest = std::max<double>(largest, std::abs(y));
    }
    worst = error > 0 ? std::max(worst, error / largest) : worst;
  }
  return worst;
}

bool Tuner::isAccurate(const Build &candidate) {
  if (reference.empty()) {
    ScopedDiagnosticHandler quiet(&session.context, [](Diagnostic &) {});
    FailureOr<Build> direct =
        build(R"(schedule cpu { "*": algorithm(direct) })");
    if (failed(direct))
      return false;
    reference = direct->outputs;
  }
  return getError(candidate.outputs, reference) <=
         std::max(kLargestError, getError(best.outputs, reference));
}

bool Tuner::keepWinners(const Race &race, Choices &moves) const {
  return std::erase_if(moves, [&](const auto &move) {
           return !race.judge(layers[move.first].paths).isFaster;
         }) == 0;
}

void Tuner::tryMoves(Choices moves) {
  FailureOr<Build> trial = buildLegal(moves);
  if (failed(trial))
    return;
  result.trials += std::ssize(moves);
  keepWinners(race(best, *trial, kTrialRounds), moves);
  auto setsAlgorithm = [](const auto &move) {
    return !move.second.algorithm.empty();
  };
  while (succeeded(trial = buildLegal(moves))) {
    if (llvm::any_of(moves, setsAlgorithm) && !isAccurate(*trial)) {
      std::erase_if(moves, setsAlgorithm);
      continue;
    }
    Race again = race(best, *trial, kTrialRounds);
    if (!keepWinners(again, moves))
      continue;
    // A move may have pushed work, such as a copy, onto another layer.
    std::vector<std::string> changed = again.findChanged();
    for (size_t number : llvm::make_first_range(moves))
      llvm::append_range(changed, layers[number].paths);
    Race::Verdict verdict = again.judge(changed);
    if (verdict.after >= verdict.before)
      return;
    shareLeft *=
        1 - (verdict.before - verdict.after) / again.judgeWhole().before;
    for (const auto &[number, move] : moves)
      chosen[number] = move;
    best = std::move(*trial);
    return;
  }
}

FailureOr<Tuning> Tuner::finish() {
  FailureOr<Build> own = build("");
  if (failed(own))
    return failure();
  // Without some of the choices, the others may lose or be refused.
  for (Choices kept = std::exchange(chosen, {}); !kept.empty();) {
    Race last = race(*own, best, kFinalRounds);
    if (Race::Verdict whole = last.judgeWhole(); keepWinners(last, kept)) {
      if (whole.after < whole.before)
        chosen = std::move(kept);
      break;
    }
    FailureOr<Build> fewer = buildLegal(kept);
    if (failed(fewer))
      break;
    best = std::move(*fewer);
  }

  Race shown = race(*own, chosen.empty() ? *own : best, kFinalRounds);
  Race::Verdict whole = shown.judgeWhole();
  result.secondsBefore = whole.before;
  result.secondsAfter = chosen.empty() ? whole.before : whole.after;
  result.schedule = write(chosen);
  for (const auto &[number, choice] : chosen) {
    const Layer &layer = layers[number];
    Race::Verdict verdict = shown.judge(layer.paths);
    result.gains.push_back(
        {{layer.paths.begin(), layer.paths.end()},
         layer.description,
         choice.toString(),
         shown.describe(layer.paths.front(), /*isAfter=*/false),
         shown.describe(layer.paths.front(), /*isAfter=*/true),
         verdict.before,
         verdict.after});
  }
  return result;
}

FailureOr<Tuning> Tuner::run() {
  if (failed(start()))
    return failure();
  // The next trial, and the last checks, each take about as long as the last.
  for (double trial = getElapsed();
       getElapsed() + 2 * trial < request.seconds;) {
    double before = getElapsed();
    Choices moves = propose();
    result.isComplete = moves.empty();
    if (result.isComplete)
      break;
    tryMoves(std::move(moves));
    trial = getElapsed() - before;
    if (request.progress)
      request.progress(getElapsed(), result.trials, 1 - shareLeft);
  }
  return finish();
}

llvm::Expected<Tuning> pantile::tune(const Options &options,
                                     const TuneOptions &request) {
  if (options.target != Target::CPU)
    return llvm::createStringError(
        "tune times CPU code; an FPGA design is searched by compile");
  if (!options.optimize)
    return llvm::createStringError(
        "-O0 ignores schedules, so it cannot be tuned");
  Session session(options);
  FailureOr<Tuning> tuning = failure();
  if (succeeded(session.import()))
    tuning = Tuner(session, request).run();
  if (failed(tuning))
    return session.finish(failure());
  return std::move(*tuning);
}
