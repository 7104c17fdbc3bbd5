// The border between the CPU driver and the units that are compiled once for each instruction set.
#pragma once

#include <cstdint>

#include "ladder/optim.h"

namespace ladder::detail {

// One thread's part of a batch: from element `begin` of slot `first` up to element `end` of slot
// `last`, with every slot between them. Plain pointers, so that a unit needs no library code.
struct Stretch {
  const Batch* batch;
  const Slot* first;
  const Slot* last;
  std::int64_t begin, end;
};

// Defined by each unit.
template <Backend>
void update_stretch(const Stretch& stretch);

}  // namespace ladder::detail
