//===- Mover.cpp - The processes that only move words ---------------------===//
//
// They load and store ports, fork streams, and change the width of words.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

func::FuncOp hls::buildMover(Location location, ChannelType from,
                             ArrayRef<ChannelType> to) {
  SmallVector<Type> channels = {from};
  llvm::append_range(channels, to);
  LoopBuilder builder(location, channels);
  ValueRange arguments = builder.function.getArguments();
  if (to.empty()) {
    builder.pipeline(from.getWords(), 0, 1, [&] {
      builder.read(arguments.front(), builder.counter(0));
    });
    return builder.function;
  }
  int64_t narrow = std::min(from.getWidth(), to.front().getWidth());
  int64_t parts = std::max(from.getWidth(), to.front().getWidth()) / narrow;
  bool splits = from.getWidth() > narrow;
  AffineExpr whole = builder.counter(0), part = builder.counter(1);
  auto send = [&](SmallVector<Value> elements, AffineExpr word) {
    Type wanted = to.front().getElement();
    for (Value &element : elements)
      if (element.getType() != wanted)
        element = from.isPort()
                      ? Value(builder.make<arith::TruncIOp>(wanted, element))
                      : Value(builder.make<arith::ExtSIOp>(wanted, element));
    for (Value channel : arguments.drop_front())
      builder.write(channel, elements, word);
  };

  Value held = parts == 1
                   ? nullptr
                   : builder.declare("word", {parts, narrow}, from.getElement(),
                                     Storage::Registers);
  auto keep = [&](ValueRange elements, AffineExpr first) {
    for (auto [lane, element] : llvm::enumerate(elements))
      builder.store(element, held, builder.evaluate(first + lane / narrow),
                    lane % narrow);
  };
  auto recall = [&](int64_t count, AffineExpr first) {
    return llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) {
      return builder.load(held, builder.evaluate(first + lane / narrow),
                          lane % narrow);
    });
  };
  builder.pipeline(
      {std::min(from.getWords(), to.front().getWords()), parts}, {0, 1}, 1,
      [&] {
        if (parts == 1)
          return send(builder.read(arguments.front(), whole), whole);
        if (splits) {
          builder.when(-part, [&] {
            keep(builder.read(arguments.front(), whole), builder.number(0));
          });
          return send(recall(narrow, part), whole * parts + part);
        }
        keep(builder.read(arguments.front(), whole * parts + part), part);
        builder.when(part - (parts - 1), [&] {
          send(recall(parts * narrow, builder.number(0)), whole);
        });
      });
  return builder.function;
}
