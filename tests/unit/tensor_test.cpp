#include <cmath>
#include <limits>

#include "assay/base/unicode.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/rearrange.h"
#include "unit/support.h"

namespace assay::test {
namespace {

using enum DType;

TEST(FloatFormat, EveryCodeOfEveryNarrowTypeSurvivesARoundTrip) {
  for (const DType dtype :
       {kFloat16, kBfloat16, kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ, kFloat4E2M1, kFloat8E8M0}) {
    const FloatFormat format = format_of(dtype);
    for (unsigned code = 0; code < 1U << bits_of(dtype); ++code) {
      const double value = format.decode(code);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(format.decode(format.encode(value))) : format.encode(value) == code)
          << name_of(dtype) << " " << code;
    }
  }
}

TEST(FloatFormat, ManyValuesRoundToFloat16AsEachDoesAlone) {
  const FloatFormat format = format_of(kFloat16);
  std::vector<double> values{1e-30, -1e30, 65519.99};
  for (unsigned code = 0; code < 0xffff; ++code) {
    for (const double share : {0.0, 0.49, 0.5, 0.51})
      values.push_back(share == 0 ? format.decode(code)
                                  : std::lerp(format.decode(code), format.decode(code + 1), share));
  }
  const Tensor halves = tensor_of(kFloat16, {std::ssize(values)}, values);
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(halves.data<uint16_t>()[i], format.encode(values[i])) << values[i];
}

TEST(FloatFormat, KnowsEachRange) {
  EXPECT_EQ(highest_of(kFloat64), std::numeric_limits<double>::max());
  EXPECT_EQ(highest_of(kFloat32), std::numeric_limits<float>::max());
  EXPECT_EQ(highest_of(kFloat16), 65504);
  EXPECT_EQ(highest_of(kFloat8E4M3FN), 448);
  EXPECT_EQ(highest_of(kFloat8E4M3FNUZ), 240);
  EXPECT_EQ(highest_of(kFloat8E5M2), 57344);
  EXPECT_EQ(highest_of(kFloat4E2M1), 6);
  EXPECT_EQ(highest_of(kInt4), 7);
}

TEST(FloatFormat, RoundsManyValuesAsItRoundsOne) {
  std::vector<double> x{
      0, 65519, 65520, 1e300, 0x1p-25, 0x1.8p-24, 2049, 2051, std::numeric_limits<double>::infinity()};
  for (const double draw : numbers_of(normal({5000}, 1, 0, 40)))
    x.push_back(std::copysign(std::exp(draw), std::sin(draw * 1e3)));
  for (const FloatFormat format : {format_of(kFloat32), format_of(kFloat16), format_of(kBfloat16), kTf32}) {
    std::vector<double> rounded(x.size());
    format.round(x, rounded.data());
    for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(rounded[i], format.round(x[i])) << x[i];
  }
}

TEST(FloatFormat, RoundsTiesToEvenAndOverflowsToInfinity) {
  const FloatFormat half = format_of(kFloat16);
  EXPECT_EQ(half.round(2049), 2048);
  EXPECT_EQ(half.round(2051), 2052);
  EXPECT_EQ(half.round(0x1p-25), 0);
  EXPECT_EQ(half.round(0x1.8p-24), 0x1p-23);
  EXPECT_EQ(half.round(65519), 65504);
  EXPECT_TRUE(std::isinf(half.round(65520)));
}

TEST(Elements, PacksSubByteIntegersLowNibbleFirst) {
  const Tensor packed = integers({3}, {-8, 7, -1}, kInt4);
  EXPECT_EQ(packed.bytes().view(), "\x78\x0f");
  EXPECT_THAT(integers_of(packed), ElementsAre(-8, 7, -1));
}

TEST(Elements, KeepsAllSixtyFourBits) {
  EXPECT_EQ(element_text(convert(integers({}, {-1}), kUint64), 0), "18446744073709551615");
  EXPECT_EQ(integer_at(convert(integers({}, {INT64_MAX - 1}), kUint64), 0), INT64_MAX - 1);
}

TEST(Elements, ReadsUnalignedData) {
  const Bytes shifted(" " + std::string(tensor_of(kFloat64, {2}, std::array{1.5, -2.0}).bytes().view()));
  const Tensor tensor(kFloat64, {2}, shifted.part(shifted.view().substr(1)));
  EXPECT_FALSE(tensor.is_aligned());
  EXPECT_THAT(numbers_of(tensor), ElementsAre(1.5, -2));
  EXPECT_TRUE(convert(tensor, kFloat64).is_aligned());
}

TEST(Tensor, RefusesImpossibleSizes) {
  EXPECT_THAT(error_of(Cause::kInvalidModel, [] { Tensor::zeros(kFloat32, {INT32_MAX, INT32_MAX, 4}); }),
              HasSubstr("too many"));
  EXPECT_THAT(error_of(Cause::kUnavailable, [] { Tensor::zeros(kFloat32, {1 << 24, 1 << 24}); }), HasSubstr("GiB"));
}

TEST(Rearrange, TransposesInTilesWhatIsNoMultipleOfATile) {
  const Tensor matrix = normal({3, 131, 77}, 1);
  const Tensor swapped = transpose(matrix, Dims{0, 2, 1});
  for (int64_t i = 0; i < swapped.size(); ++i) {
    const Dims at = position_of(i, swapped.dims());
    ASSERT_EQ(number_at(swapped, i), number_at(matrix, (at[0] * 131 + at[2]) * 77 + at[1]));
  }
}

TEST(Text, EscapesWhatWouldDriveATerminal) {
  EXPECT_EQ(printable("\xed\xa0\x80\xe0\x80\x80"), R"(\xed\xa0\x80\xe0\x80\x80)");  // a surrogate, and an overlong form
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff 模型"), R"(a\x1b[2J\x0a\xc2\x9b\xff 模型)");
}

TEST(Text, DecodesWhatWindowsSaves) {
  using std::string_view_literals::operator""sv;
  EXPECT_EQ(decode_text("\xef\xbb\xbfok"), "ok");
  EXPECT_EQ(decode_text("\xff\xfeo\0\x21\x6a\x3d\xd8\x00\xde"sv), "o模😀");
  EXPECT_EQ(decode_text("\xfe\xff\0o\x6a\x21"sv), "o模");
}

TEST(Text, ABadByteCostsOnlyItself) {
  EXPECT_EQ(from_utf8("caf\xe9.png"), U"caf\ufffd.png");
  EXPECT_FALSE(is_utf8("\xed\xa0\x80"));
  EXPECT_TRUE(is_utf8("\ufffd模"));
}

}  // namespace
}  // namespace assay::test
