#include "assay/inputs/generate.h"
#include "assay/inputs/sizes.h"
#include "assay/tensor/statistics.h"
#include "unit/support.h"

namespace assay::test {
namespace {

std::string describe(const std::map<std::string, Type>& types) {
  std::vector<std::string> parts;
  for (const auto& [name, type] : types) parts.push_back(name + to_text(type.shape.value_or(Shape{})));
  return join(parts, " ");
}

const Model& two_inputs() {
  static const Model kModel = parse(R"(g (float[batch,3,h] x, float[batch] "in:0") => (float y) { y = Neg(x) })");
  return kModel;
}

TEST(Shapes, TakeEachPeersSpelling) {
  const std::vector<std::vector<std::string>> spellings{{"x:4x3x9"},          {"x:[4,3,9]"},      {"x[4,3,9]"},
                                                        {"x:4,3,9"},          {"'x':4x3x9"},      {"x:[4, 3, 9]"},
                                                        {"batch=4", "h=9"},   {"batch=4,h=9"},    {"x:4x3x9,in:0:4"},
                                                        {"in:0[4],x[4,3,9]"}, {"in:0:[4]", "h=9"}};
  for (const auto& spelling : spellings) {
    EXPECT_EQ(describe(inputs::apply_shapes(*two_inputs().graph, spelling)), "in:0[4] x[4,3,9]") << spelling[0];
  }
}

TEST(Shapes, SayWhatIsWrong) {
  const auto problem = [](const std::string& spelling) {
    return error_of(Cause::kBadInput, [&] { inputs::apply_shapes(*two_inputs().graph, {spelling}); });
  };
  EXPECT_THAT(problem("x:4x5x9"), HasSubstr("is float32[batch,3,h], so it cannot be [4,5,9]"));
  EXPECT_THAT(problem("z:1"), HasSubstr("no input \"z\""));
  EXPECT_THAT(problem("seq=4"), HasSubstr("no input has a dynamic axis \"seq\""));
  EXPECT_THAT(problem("x:4xx9"), HasSubstr("cannot read"));
  EXPECT_THAT(problem("x:-1x3x9"), HasSubstr("cannot read"));
  EXPECT_THAT(problem("4x3x9"), HasSubstr("which input"));
}

TEST(Sizes, AreTheFirstWithWhichTheShapesAgree) {
  // The channels follow from the weights, and only a side of 224 gives the 14x14 patches that are reshaped.
  const Model model = parse(R"(g (float[n,c,h,w] x) => (float y)
      <float[1,2,1,1] k = {1, 1}, int64[2] shape = {0, 196}> {
    patches = Conv<strides = [16, 16]>(x, k)
    y = Reshape(patches, shape)
  })");
  EXPECT_EQ(describe(inputs::choose_sizes(model, inputs::apply_shapes(*model.graph, {}))), "x[1,2,224,224]");
}

TEST(Sizes, AddUpWhereANameSaysSo) {
  const Model model = parse(R"(g (int64[batch,"past + seq"] mask, int64[batch,seq] ids, float[batch,2,past,4] key)
      => (int64 y) { y = Neg(ids) })");
  const auto types = inputs::choose_sizes(model, inputs::apply_shapes(*model.graph, {"past=5"}));
  EXPECT_EQ(describe(types), "ids[1,16] key[1,2,5,4] mask[1,21]");
}

TEST(Generate, GivesEachInputValuesThatSuitItsUse) {
  const Model model = parse(R"(g (int32[n] ids, int64[n] attention_mask, float[n] x, uint8[n] pixels) => (float y)
      <float[5] table = {1, 2, 3, 4, 5}> {
    wide = Cast<to = 7>(ids)
    y = Gather(table, wide)
    z = Log(x)
  })");
  const auto generate = [&](size_t input, const Dims& dims, std::optional<inputs::Range> range = {}) {
    return inputs::generate(*model.graph->inputs[input], dims, range, 0);
  };
  EXPECT_EQ(statistics_of(generate(0, {999})).min, 0);
  EXPECT_EQ(statistics_of(generate(0, {999})).max, 4);
  EXPECT_THAT(integers_of(generate(1, {2, 4})), ElementsAre(1, 1, 1, 0, 1, 1, 1, 1));
  EXPECT_GT(statistics_of(generate(2, {999})).min, 0);
  EXPECT_EQ(statistics_of(generate(3, {9999})).max, 255);
  EXPECT_NEAR(statistics_of(generate(2, {9999}, {{0, 255}})).mean, 127.5, 3);
  EXPECT_THAT(integers_of(generate(0, {2}, {{1, 1}})), ElementsAre(1, 1));
}

}  // namespace
}  // namespace assay::test
