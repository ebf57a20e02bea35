#include "chip.h"

#include <assay/gtest.hpp>

namespace {

using assay::Case;
using assay::IsRight;

class Chip : public testing::Test {
 protected:
  assay::Sample pooled(unsigned faults) {
    assay::Sample sample = suite.prepare(
        Case("pool", "MaxPool").input({1, 1, 9, 9}).attributes("kernel_shape = [2, 2], pads = [1, 1, 0, 0]"));
    const ChipAxis axis{9, 9, 2, 1, 1, 1};
    chip_max_pool(faults, sample.input(0).as<float>(), axis, axis, sample.output().as<float>());
    return sample;
  }

  assay::Suite suite;
};

TEST_F(Chip, PoolsWithPadding) { EXPECT_THAT(pooled(0), IsRight()); }

TEST_F(Chip, IsCaughtPaddingWithZeros) { EXPECT_THAT(pooled(CHIP_POOL_ZEROS), testing::Not(IsRight())); }

TEST_F(Chip, QuantizesTiesToEven) {
  const assay::Sample sample = suite.prepare(Case("ties", "QuantizeLinear")
                                                 .input({64})
                                                 .values("ties")
                                                 .input({}, ASSAY_FLOAT32, std::vector{1.0F})
                                                 .input({}, ASSAY_INT8, std::vector<int8_t>{0}));
  chip_quantize(0, sample.input(0).as<float>(), 1, 0, sample.output().as<int8_t>(), sample.output().size());
  EXPECT_THAT(sample, IsRight());
}

}  // namespace
