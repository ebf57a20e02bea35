
#include "assay/base/files.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/io/model_text.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/ir/order.h"
#include "unit/support.h"

namespace assay::test {
namespace {

std::vector<std::string> labels(const Graph& graph) {
  return labels_of(std::vector<const Node*>(std::from_range, graph.nodes()));
}

std::vector<std::string> names(const std::vector<Value*>& values) {
  std::vector<std::string> list;
  for (const Value* value : values) list.push_back(value->name);
  return list;
}

const char* const kBranching = R"(g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  [first] a = Add(x, w)
  k = Constant<value = float {3}>()
  [twin] b = Neg(a)
  [twin] y = If(c) <then_branch = t () => (float[2] p) { p = Mul(a, k) },
                    else_branch = e () => (float[2] q) { [own] q = Sub(b, w) }>
})";

TEST(Dim, SimplifiesPolynomials) {
  const Dim n = Dim::named("n");
  const Dim m = Dim::named("m");
  EXPECT_EQ(((n * 12 * m) / (m * 4)).to_text(), "3*n");
  EXPECT_EQ((n + 1 - n).value(), 1);
  EXPECT_EQ(((n + 1) / 2).to_text(), "floor((n+1)/2)");
  EXPECT_EQ((Dim(-7) / 2).value(), -4);
  EXPECT_TRUE((n * Dim::unknown()).is_unknown());
  EXPECT_FALSE(conflict(n, 3));
}

TEST(Labels, FallBackToTheFirstOutputAfterTheSubgraphsPath) {
  const Model model = parse(kBranching);
  EXPECT_THAT(labels(*model.graph), ElementsAre("first", "k", "b", "y"));
  EXPECT_THAT(labels(*model.graph->nodes()[3]->subgraphs()[0]), ElementsAre("y/then_branch/p"));
  EXPECT_THAT(labels(*model.graph->nodes()[3]->subgraphs()[1]), ElementsAre("own"));
}

TEST(CutOut, TakesWhatSubgraphsReadAndKeepsConstantsConstant) {
  const Model model = parse(kBranching);
  const Node* branch = model.graph->nodes()[3];
  const Model part = cut_out(model, {.nodes = std::array{branch},
                                     .outputs = std::array<const Value*, 1>{branch->outputs()[0]},
                                     .type_of = [](const Value&) { return Type::tensor(DType::kFloat32); }});
  EXPECT_THAT(names(part.graph->inputs), ElementsAre("c", "a", "b"));
  EXPECT_THAT(names(part.graph->weights), ElementsAre("w"));
  EXPECT_THAT(labels(*part.graph), ElementsAre("k", "y"));
}

TEST(Order, SortsAndSaysSo) {
  Model model = parse("g (float[1] x) => (float[1] z) { z = Neg(y) y = Abs(x) }");
  EXPECT_EQ(put_in_order(model).at(0).message, "z is listed before y, which makes its input");
  EXPECT_THAT(labels(*model.graph), ElementsAre("y", "z"));
  EXPECT_THAT(put_in_order(model), IsEmpty());
}

TEST(Order, RefusesCyclesAndValuesWithNoSource) {
  const auto problem = [](const std::string& body) {
    return error_of(Cause::kInvalidModel, [&] {
      Model model = parse("g (float[1] x) => (float[1] z) {" + body + "}");
      put_in_order(model);
    });
  };
  EXPECT_THAT(problem("z = Neg(y) y = Abs(z)"), HasSubstr("cycle"));
  EXPECT_THAT(problem("z = Neg(ghost)"), HasSubstr("\"ghost\""));
  EXPECT_THAT(problem("z = Neg(x) z = Abs(x)"), HasSubstr("defined twice"));
}

TEST(ModelFile, MapsWeightsAndPacksThemAsReferences) {
  const Model model = parse("g (float[1000] x) => (float[1000] y) <float w = {0}> { y = Add(x, w) }");
  model.graph->weights[0]->weight = {.tensor = normal({1000}, 1)};
  const Path path = Path(testing::TempDir()) / text("assay-mapped-{}.onnx", ::getpid());
  io::save_model(model, path);
  const Model loaded = io::load_model(path);
  const io::PackedModel packed = io::pack_model(loaded, true);
  EXPECT_THAT(packed.files, ElementsAre(std::filesystem::canonical(path)));
  std::filesystem::remove(path);

  EXPECT_NE(loaded.graph->weights[0]->weight.tensor.bytes().file(), nullptr);
  EXPECT_TRUE(loaded.graph->weights[0]->weight.tensor == normal({1000}, 1));
  EXPECT_LT(packed.message.size(), 400);
}

TEST(ModelText, KeepsEveryBitOfAFloat) {
  const Model model = parse("g (float x) => (float y) <float w = {0}> { y = LeakyRelu<alpha = 0.123456789>(w) }");
  model.graph->weights[0]->weight = {.tensor = normal({64}, 1, 0, 1e-12)};
  model.graph->weights[0]->type = {};
  const Model again = io::parse_model(io::print_model(model));
  EXPECT_TRUE(again.graph->weights[0]->weight.tensor == model.graph->weights[0]->weight.tensor);
  EXPECT_EQ(std::get<float>(again.graph->nodes()[0]->attributes[0].content), 0.123456789F);
}

TEST(Inference, KeepsSymbolsAndFollowsShapeArithmeticOnNumbers) {
  const Model model = parse(R"(g (float[N, 3, H, 8] x) => (float y, float z)
      <float[4, 3, 1, 1] w = {1,2,3,4,5,6,7,8,9,10,11,12}, int64[1] rest = {-1}> {
    c = Conv(x, w)
    y = Flatten(c)
    n = Shape<end = 1>(c)
    shape = Concat<axis = 0>(n, rest)
    z = Reshape(c, shape)
  })");
  EXPECT_EQ(interp::Inference(model, {}).type_of(*model.graph->outputs[0]).to_text(), "float32[N,32*H]");
  const interp::Inference sized(model, {{"x", Type::tensor(DType::kFloat32, Shape{2, 3, 5, 8})}});
  EXPECT_EQ(sized.type_of(*model.graph->outputs[1]).to_text(), "float32[2,160]");
}

TEST(Reference, CallsTheModelsFunctionsWithTheirAttributes) {
  const Model model = parse(R"(g (float[2] x) => (float[2] y) { a = local.Leak<slope = 0.5>(x) y = local.Leak(a) }
      <domain: "local", opset_import: ["" : 21]>
      Leak <slope: float = 0.25> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) })");
  EXPECT_THAT(numbers_of(interp::run_reference(model, {{"x", floats({2}, {-8, 8})}})[0].values), ElementsAre(-1, 8));
}

TEST(Reference, RefusesEndlessRecursionAndAttributesThatItDoesNotKnow) {
  const TensorMap feeds{{"x", floats({}, {1})}};
  const Model endless = parse(R"(g (float x) => (float y) { y = local.F(x) }
      <domain: "local", opset_import: ["local" : 1]> F (v) => (r) { r = local.F(v) })");
  EXPECT_THAT(error_of(Cause::kInvalidModel, [&] { interp::run_reference(endless, feeds); }), HasSubstr("nest"));
  const Model odd = parse("g (float x) => (float y) { y = Relu<leak = 0.1>(x) }");
  EXPECT_THAT(error_of(Cause::kUnsupported, [&] { interp::run_reference(odd, feeds); }), HasSubstr("attribute leak"));
}

TEST(Reference, ComputesIntegersInAllTheirBits) {
  const Model model = parse(
      "g (int64[2] a, int64[2] b) => (int64[2] q, int64[2] m, int64[2] top) {"
      "  q = Div(a, b)  m = Mod(a, b)  top = Max(a, b) }");
  const auto out =
      interp::run_reference(model, {{"a", integers({2}, {INT64_MAX, -7})}, {"b", integers({2}, {INT64_MAX - 1, 2})}});
  EXPECT_THAT(integers_of(out[0].values), ElementsAre(1, -3));
  EXPECT_THAT(integers_of(out[1].values), ElementsAre(1, 1));
  EXPECT_THAT(integers_of(out[2].values), ElementsAre(INT64_MAX, 2));
}

}  // namespace
}  // namespace assay::test
