//===- Process.cpp - A kernel as a streaming process ----------------------===//
//
// The loops of a process are cut into phases, such as the rows of a
// convolution. While one phase computes, the same pipeline loads what the next
// one needs.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Process.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

//===----------------------------------------------------------------------===//
// Unrolling
//===----------------------------------------------------------------------===//

static SmallVector<int64_t> getDivisors(int64_t number, int64_t most) {
  SmallVector<int64_t> divisors;
  for (int64_t divisor = 1; divisor <= std::min(number, most); ++divisor)
    if (number % divisor == 0)
      divisors.push_back(divisor);
  return divisors;
}

/// Factors for `loops`, where one is unrolled only if all after it are in full.
static std::vector<SmallVector<int64_t>>
listSuffixes(ArrayRef<int64_t> loops, ArrayRef<int64_t> sizes,
             SmallVector<int64_t> unroll, int64_t most) {
  std::vector<SmallVector<int64_t>> found = {unroll};
  for (int64_t loop : llvm::reverse(loops)) {
    int64_t room = most / llvm::product_of(unroll);
    SmallVector<int64_t> factors = getDivisors(sizes[loop], room);
    for (int64_t factor : llvm::drop_begin(factors)) {
      unroll[loop] = factor;
      found.push_back(unroll);
    }
    if (unroll[loop] != sizes[loop])
      break;
  }
  return found;
}

std::vector<SmallVector<int64_t>> Process::listUnrollings(int64_t most) {
  std::vector<SmallVector<int64_t>> found;
  for (auto &results : listSuffixes(
           resultOrder, sizes, SmallVector<int64_t>(sizes.size(), 1), most))
    llvm::append_range(found,
                       listSuffixes(reductionOrder, sizes, results, most));
  return found;
}

SmallVector<SmallVector<int64_t>>
Process::getPoints(ArrayRef<int64_t> unroll) const {
  SmallVector<SmallVector<int64_t>> points = {
      SmallVector<int64_t>(sizes.size(), 0)};
  for (int64_t loop :
       llvm::concat<const int64_t>(resultOrder, reductionOrder)) {
    SmallVector<SmallVector<int64_t>> longer;
    for (SmallVector<int64_t> point : points)
      for (point[loop] = 0; point[loop] < unroll[loop]; ++point[loop])
        longer.push_back(point);
    points = std::move(longer);
  }
  return points;
}

AffineExpr Process::atPoint(AffineExpr expr, ArrayRef<int64_t> unroll,
                            ArrayRef<int64_t> point) const {
  SmallVector<AffineExpr> positions;
  for (auto [loop, size] : llvm::enumerate(sizes))
    positions.push_back(getAffineDimExpr(loop, expr.getContext()) *
                            (unroll[loop] == size ? 0 : unroll[loop]) +
                        point[loop]);
  return simplifyAffineExpr(expr.replaceDims(positions), sizes.size(), 0);
}

std::pair<int64_t, AffineExpr> Process::countWords(AffineExpr expr,
                                                   const Shape &shape) const {
  int64_t words = 1;
  AffineExpr number = getAffineConstantExpr(0, expr.getContext());
  for (int64_t loop : llvm::reverse(shape.order)) {
    if (!expr.isFunctionOfDim(loop) || shape.trips[loop] == 1)
      continue;
    number = getAffineDimExpr(loop, expr.getContext()) * words + number;
    words *= shape.trips[loop];
  }
  return {words, number};
}

//===----------------------------------------------------------------------===//
// Holding the sources
//===----------------------------------------------------------------------===//

/// A multiple of this is all that the counters can add to `expr`. 0 if nothing.
static int64_t getAlignment(AffineExpr expr) {
  if (expr.getKind() == AffineExprKind::Add) {
    auto sum = cast<AffineBinaryOpExpr>(expr);
    return std::gcd(getAlignment(sum.getLHS()), getAlignment(sum.getRHS()));
  }
  return isa<AffineConstantExpr>(expr) ? 0 : expr.getLargestKnownDivisor();
}

std::optional<Holding> Process::getHolding(const Source &source,
                                           const Shape &shape) const {
  Holding holding{source.prepared ? Holding::Rom : Holding::Window};
  if (!source.address) {
    holding.copies = shape.width * (source.isInEpilogue ? 1 : shape.depth);
    holding.offsets.assign(holding.copies, 0);
    holding.capacity = holding.lead = source.extent;
    return holding;
  }
  // An address is a sum over loops, so each loop's offsets can be found alone.
  SmallVector<int64_t> point(sizes.size(), 0);
  AffineExpr first = atPoint(source.address, shape.unroll, point);
  llvm::SmallSetVector<int64_t, 16> offsets;
  offsets.insert(0);
  auto loops =
      llvm::to_vector(llvm::concat<const int64_t>(resultOrder, reductionOrder));
  for (int64_t loop : llvm::reverse(loops)) {
    auto inner = llvm::to_vector(offsets);
    for (point[loop] = 1; point[loop] < shape.unroll[loop] &&
                          source.address.isFunctionOfDim(loop);
         ++point[loop]) {
      auto distance = dyn_cast<AffineConstantExpr>(simplifyAffineExpr(
          atPoint(source.address, shape.unroll, point) - first, sizes.size(),
          0));
      if (!distance)
        return std::nullopt;
      for (int64_t offset : inner)
        offsets.insert(offset + distance.getValue());
    }
    point[loop] = 0;
  }
  holding.offsets = llvm::to_vector(offsets);
  if (source.prepared) {
    holding.capacity = countWords(first, shape).first;
    return holding;
  }
  if (source.isInEpilogue && source.bounds.empty() &&
      source.extent == result.extent &&
      first == atPoint(result.address, shape.unroll, point) &&
      llvm::equal(offsets, llvm::seq(shape.width)))
    return Holding{.kind = Holding::Passing,
                   .width = shape.width,
                   .offsets = holding.offsets};

  // The widest word in which every read has a fixed lane.
  holding.width = getDivisors(std::gcd(getAlignment(first), source.extent),
                              std::ssize(offsets))
                      .back();
  SmallVector<int64_t> readers(holding.width, 0);
  for (int64_t offset : offsets)
    holding.copies =
        std::max(holding.copies, ++readers[llvm::mod(offset, holding.width)]);
  return holding;
}

/// Loading runs ahead at a steady rate, since that needs only a counter. The
/// lead makes up for phases that want more.
void Process::slide(size_t number, const Shape &shape, Holding &holding) {
  const Source &source = sources[number];
  auto [entry, isNew] =
      windows.try_emplace({number, shape.phaseLoops, holding.width});
  Holding &window = entry->second;
  if (isNew) {
    int64_t words = source.extent / holding.width;
    SmallVector<int64_t> first, end;
    auto ranges = llvm::map_to_vector(
        sizes, [](int64_t size) { return nn::Interval{0, size - 1}; });
    for (int64_t phase : llvm::seq(shape.phases)) {
      for (int64_t loop :
           llvm::reverse(ArrayRef(shape.order).take_front(shape.phaseLoops))) {
        ranges[loop] = {phase % sizes[loop], phase % sizes[loop]};
        phase /= sizes[loop];
      }
      nn::Interval read = nn::getInterval(source.address, ranges, {});
      first.push_back(std::clamp<int64_t>(read.min, 0, source.extent - 1) /
                      holding.width);
      end.push_back(std::clamp<int64_t>(read.max, 0, source.extent - 1) /
                        holding.width +
                    1);
    }
    if (shape.phases > 1)
      window.rate = llvm::divideCeilSigned(
          *llvm::max_element(end) - end.front(), shape.phases - 1);
    for (auto [phase, needed] : llvm::enumerate(end))
      window.lead = std::max(
          window.lead, needed - window.rate * static_cast<int64_t>(phase));
    // Words that nothing reads must leave the stream all the same.
    window.lead = std::max(window.lead, words - window.rate * shape.phases);
    int64_t oldest = words;
    for (int64_t phase : llvm::reverse(llvm::seq(shape.phases))) {
      oldest = std::min(oldest, first[phase]);
      window.capacity = std::max(
          window.capacity,
          std::min(window.lead + window.rate * (phase + 1), words) - oldest);
    }
    if (window.lead >= words)
      window.rate = 0;
    // Wrapping at a power of two costs no logic, and keeps reads of padding
    // inside.
    auto rounded = static_cast<int64_t>(llvm::PowerOf2Ceil(window.capacity));
    window.capacity =
        rounded < words || !source.bounds.empty() ? rounded : words;
  }
  std::tie(holding.capacity, holding.lead, holding.rate) =
      std::tuple(window.capacity, window.lead, window.rate);
}

SmallVector<int64_t> Process::getSteps(const Source &source,
                                       const Shape &shape) const {
  if (source.address
          .walk([](AffineExpr part) {
            return WalkResult(
                success(part.getKind() != AffineExprKind::FloorDiv));
          })
          .wasInterrupted())
    return {};
  SmallVector<nn::Interval> ranges(sizes.size(), {0, 0});
  SmallVector<int64_t> steps;
  int64_t origin = nn::getInterval(source.address, ranges, {}).min;
  for (auto [range, factor, trips] :
       llvm::zip(ranges, shape.unroll, shape.trips)) {
    range = {factor, factor};
    steps.push_back(
        trips == 1 ? 0
                   : nn::getInterval(source.address, ranges, {}).min - origin);
    range = {0, 0};
  }
  return steps;
}

/// The last word that a phase needs is linear in its counters, and so are the
/// words that have come by then. The lead is the most by which they differ.
void Process::overlap(const Source &source, const Shape &shape,
                      Holding &holding) const {
  int64_t words = source.extent / holding.width;
  SmallVector<int64_t> steps = getSteps(source, shape);
  if (holding.lead < words || steps.empty() || shape.slack > 0)
    return;
  auto ranges = llvm::map_to_vector(
      sizes, [](int64_t size) { return nn::Interval{0, size - 1}; });
  int64_t phases = 1, total = llvm::product_of(shape.trips);
  for (auto [count, last] : llvm::enumerate(shape.order)) {
    ranges[last] = {0, shape.unroll[last] - 1};
    phases *= shape.trips[last];
    ArrayRef<int64_t> loops = ArrayRef(shape.order).take_front(count + 1);
    int64_t rate = 0, inner = 1, most = total / phases - kSeparation;
    for (int64_t loop : llvm::reverse(loops))
      rate = std::max(
          rate,
          llvm::divideCeilSigned(
              steps[loop],
              holding.width * std::exchange(inner, inner * shape.trips[loop])));
    rate = std::min(rate, most);
    int64_t needed = nn::getInterval(source.address, ranges, {}).max;
    inner = 1;
    for (int64_t loop : llvm::reverse(loops))
      needed +=
          std::max<int64_t>(
              steps[loop] - rate * holding.width *
                                std::exchange(inner, inner * shape.trips[loop]),
              0) *
          (shape.trips[loop] - 1);
    if (int64_t lead =
            std::max(std::max<int64_t>(needed, 0) / holding.width + 1,
                     words - rate * phases);
        rate > 0 && lead < holding.lead)
      std::tie(holding.lead, holding.rate, holding.phaseLoops) =
          std::tuple(lead, rate, count + 1);
  }
}

int64_t Process::findRun(const Source &source, const Shape &shape,
                         const Holding &holding) const {
  SmallVector<int64_t> steps = getSteps(source, shape),
                       offsets = holding.offsets;
  if (holding.copies == 1 || !source.bounds.empty() || steps.empty() ||
      std::ssize(offsets) != holding.copies * holding.width)
    return 0;
  llvm::sort(offsets);
  int64_t run = offsets[holding.width], period = run * holding.copies;
  for (auto [number, offset] : llvm::enumerate(offsets))
    if (auto place = static_cast<int64_t>(number);
        offset != place / holding.width * run + place % holding.width)
      return 0;
  // The first read must stay within the first run of each period.
  int64_t first =
      nn::getInterval(source.address,
                      SmallVector<nn::Interval>(sizes.size(), {0, 0}), {})
          .min %
      period;
  if (run % holding.width != 0 || first % holding.width != 0 ||
      holding.capacity * holding.width % period != 0)
    return 0;
  for (auto [step, trips] : llvm::zip(steps, shape.trips))
    first += llvm::mod(step, period) * (trips - 1);
  return first < run ? run / holding.width : 0;
}

int64_t Process::countSoftmaxRows(const Shape &shape) const {
  return getSoftmax() ? std::ssize(shape.holdings.front().offsets) / shape.depth
                      : 0;
}

/// A ROM of one word is constants in the logic, whose products take no DSP.
static bool hasWiredFactor(const Product &product, const Shape &shape) {
  return llvm::any_of(product.factors, [&](Product::Factor factor) {
    const Holding &holding = shape.holdings[factor.source];
    return holding.kind == Holding::Rom && holding.capacity == 1;
  });
}

Process::Sharing Process::getSharing(const Shape &shape) const {
  std::optional<Product> product = getProduct();
  Sharing best;
  if (!product || product->kind != Product::Bytes ||
      !kPairsProducts.get(kernel->getParentOp()) ||
      hasWiredFactor(*product, shape))
    return best;
  for (auto [number, factor] : llvm::enumerate(product->factors)) {
    const Source &source = sources[factor.source];
    Sharing sharing{number};
    for (int64_t loop : resultOrder) {
      if (source.address.isFunctionOfDim(loop) ||
          llvm::any_of(source.bounds, [&](const Bound &bound) {
            return bound.index.isFunctionOfDim(loop);
          }))
        continue;
      sharing.loops.push_back(loop);
      sharing.count *= shape.unroll[loop];
    }
    if (sharing.count > best.count)
      best = sharing;
  }
  return best;
}

int64_t Process::countAlignedTerms(const Shape &shape) const {
  // A longer chain of DSPs only adds latency.
  constexpr int64_t kMostTerms = 32;
  std::optional<Product> product = getProduct();
  if (!product || product->kind != Product::Mixed)
    return 0;
  const Source *scale =
      product->scale ? &sources[product->scale->source] : nullptr;
  int64_t terms = 1;
  for (int64_t loop : llvm::reverse(reductionOrder)) {
    if (scale &&
        (scale->address.isFunctionOfDim(loop) || !scale->bounds.empty()))
      break;
    terms *= shape.unroll[loop];
  }
  return terms == 1 ? 0 : getDivisors(terms, kMostTerms).back();
}

int64_t Shape::getLead() const {
  int64_t lead = 0;
  for (const Holding &holding : holdings)
    if (holding.kind == Holding::Window)
      lead = std::max(lead, holding.lead);
  return lead;
}

std::optional<Shape> Process::getShape(ArrayRef<int64_t> unroll,
                                       bool isReductionOutermost) {
  Shape shape{.unroll = llvm::to_vector(unroll),
              .isReductionOutermost = isReductionOutermost};
  for (auto [loop, size, factor] : llvm::enumerate(sizes, unroll)) {
    if (size % factor != 0)
      return std::nullopt;
    shape.trips.push_back(size / factor);
    (loop < rank ? shape.width : shape.depth) *= factor;
    shape.reductionSteps *= loop < rank ? 1 : size / factor;
  }
  bool isWhole = true;
  for (int64_t loop : llvm::reverse(resultOrder)) {
    if (!isWhole && unroll[loop] > 1)
      return std::nullopt;
    isWhole &= shape.trips[loop] == 1;
  }

  while (shape.reductionSteps > 1 &&
         (isReductionOutermost || shape.sums < getSeparation()) &&
         shape.interleaved < rank)
    shape.sums *= shape.trips[resultOrder[rank - ++shape.interleaved]];
  if (shape.reductionSteps > 1)
    shape.interval = llvm::divideCeilSigned(getSeparation(), shape.sums);
  if (IntegerAttr asked =
          kernel::kInterval.get(reduction ? reduction : epilogue))
    shape.interval = std::max(shape.interval, asked.getInt());
  shape.order = resultOrder;
  shape.order.insert(shape.order.end() - shape.interleaved,
                     reductionOrder.begin(), reductionOrder.end());
  for (const Source &source : sources) {
    std::optional<Holding> holding = getHolding(source, shape);
    if (!holding)
      return std::nullopt;
    shape.holdings.push_back(*holding);
  }

  shape = choosePhases(std::move(shape));
  for (auto [source, holding] : llvm::zip(sources, shape.holdings)) {
    if (holding.kind != Holding::Window || !source.address)
      continue;
    overlap(source, shape, holding);
    holding.run = findRun(source, shape, holding);
  }
  return shape;
}

/// Short phases start sooner and hold less, but leave less time to load.
Shape Process::choosePhases(Shape shape) {
  constexpr int64_t kMostPhases = 1 << 14;
  Shape best;
  double least = HUGE_VAL;
  int64_t steps = llvm::product_of(shape.trips);
  for (;; ++shape.phaseLoops) {
    int64_t rate = 0, held = 0;
    for (auto [number, holding] : llvm::enumerate(shape.holdings)) {
      if (holding.kind != Holding::Window || !sources[number].address)
        continue;
      slide(number, shape, holding);
      rate = std::max(rate, holding.rate);
      held += holding.capacity;
    }
    bool isLast = shape.phaseLoops == shape.order.size();
    int64_t loop = isLast ? -1 : shape.order[shape.phaseLoops];
    shape.phaseSteps = steps / shape.phases;
    int64_t each = isLast ? 1 : shape.phaseSteps / shape.trips[loop];
    int64_t missing =
        rate == 0
            ? 0
            : std::max<int64_t>(rate + 2 * kSeparation - shape.phaseSteps, 0);
    shape.slack = llvm::divideCeilSigned(missing, each);
    shape.phaseSteps += shape.slack * each;
    double cost = static_cast<double>(shape.getCycles()) +
                  0.1 * static_cast<double>(held);
    if (cost < least && !(isLast && shape.slack > 0))
      std::tie(best, least) = std::pair(shape, cost);
    if (shape.phaseLoops == rank - shape.interleaved ||
        shape.unroll[loop] > 1 || (shape.phases *= sizes[loop]) > kMostPhases)
      return best;
  }
}
