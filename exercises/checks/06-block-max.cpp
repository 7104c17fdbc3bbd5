// Puts the largest number in many places in turn. All are negative, so a stray 0 shows.
#include <06-block-max.cu>

#include "expect.h"

int main() {
  return check([] {
    for (const int lanes : {32, 64}) {
      ladder::sim::set_warp_size(lanes);
      for (int place = 0; place < 256; place += 5) {
        std::vector<float> in(256, -1000);
        in[place] = -1 - static_cast<float>(place);
        float out = 0;
        ladder::sim::launch(ladder::sim::max_kernel, 1, 256, nullptr, in.data(), &out);
        expect(out, in[place], "with ", lanes, " lanes and the largest at ", place, ", the result");
      }
    }
  });
}
