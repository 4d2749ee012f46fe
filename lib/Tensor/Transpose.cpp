//===- Transpose.cpp - Reordering the axes of a tensor --------------------===//
//
// The copy is written in order, while a counter for each axis walks the source.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Transpose.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace pantile;

Expected<Tensor> pantile::transpose(const Tensor &tensor,
                                    ArrayRef<int64_t> order) {
  int64_t width = getByteSize(tensor.getElementType());
  SmallVector<int64_t> shape, steps, index(order.size());
  for (int64_t axis : order) {
    shape.push_back(tensor.getShape()[axis]);
    steps.push_back(width * product_of(tensor.getShape().drop_front(axis + 1)));
  }
  Expected<Tensor> result = Tensor::allocate(tensor.getElementType(), shape);
  if (!result)
    return result;
  MutableArrayRef<char> bytes = result->getMutableBytes();
  int64_t from = 0;
  for (char *to = bytes.begin(); to != bytes.end();) {
    to = std::copy_n(tensor.getBytes().data() + from, width, to);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += steps[axis];
      if (++index[axis] < shape[axis])
        break;
      from -= steps[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}
