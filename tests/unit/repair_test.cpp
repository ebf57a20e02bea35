#include <algorithm>
#include <ranges>

#include "assay/diff/diff.h"
#include "assay/inputs/samples.h"
#include "assay/io/checker.h"
#include "assay/repair/editor.h"
#include "assay/repair/pattern.h"
#include "unit/support.h"

// Each repair rule on graphs of its own, with no engine. tests/test_repair.py has the search, on real faults.
namespace assay::test {
namespace {

struct RuleCase {
  std::string rule;
  std::string graph;  // The rule is applied to its last node.
  int opset = 21;
};

// A graph of one input `x`, with its constants and its nodes.
std::string on(const std::string& x, const std::string& nodes, const std::string& constants = "",
               const std::string& y = "float") {
  return text("g ({}) => ({}[] y) {} {{ {} }}", x.contains(' ') ? x : x + " x", y,
              constants.empty() ? "" : "<" + constants + ">", nodes);
}

std::vector<RuleCase> general_cases() {
  return {
      {"barrier", on("float[N,4]", "a = Relu(x) y = Tanh(a)")},
      {"barrier", on("bool[4]", "a = Not(x) y = And(a, x)", "", "bool")},
      {"simplify", on("float[2,4]", "a = Relu(x) y = Transpose<perm = [0, 1]>(a)")},
      {"precompute", on("float[2]", "y = Div(a, b)", "int32[2] a = {-7, 7}, int32 b = {2}", "int32")},
      {"precompute", on("float[2,0]", "y = ReduceSum(x, a)", "int64[1] a = {1}")},
      {"no-inner-bytes", on("int64[8] x", "u = Cast<to = 2>(x)  y = Cast<to = 1>(u)")},
      {"wider-type", on("float16[N,4]", "y = Softmax(x)", "", "float16")},
      {"wider-type", on("int8[8] x, int8[8] z", "y = Max(x, z)", "", "int8")},
      {"wider-type", on("bool[8] c, bool[8] x, bool[8] z", "y = Where(c, x, z)", "", "bool")},
      {"function-body", on("float[N,4]", "y = LayerNormalization(x, s)", "float[4] s = {1, 2, 3, 4}")},
      {"function-body", on("float[N,4]", "y = Elu<alpha = 2.0>(x)"), 13},
      {"explicit-defaults", on("float[N,4]", "y = LeakyRelu(x)")},
      {"no-scalars", on("float x, float z", "y = Add(x, z)")},
      {"no-broadcast", on("float[N,1] x, float[3] z", "y = Sub(x, z)")},
      {"axes-from-front", on("float[2,3,4]", "y = ReduceMax<axes = [-2], keepdims = 0>(x)"), 13},
      {"axes-from-front", on("float[2,3,4]", "y = Softmax<axis = -2>(x)")},
      {"axis-last", on("float[2,3,4]", "y = Gather<axis = 1>(x, i)", "int64[2,1] i = {2, 0}")},
      {"axis-last", on("float[2,3,4]", "y = Gather(x, i)", "int64 i = {1}")},
      {"axis-last", on("float[2,3,4]", "y = ArgMax<keepdims = 0>(x)", "", "int64")},
      {"axis-by-axis", on("float[2,3,4]", "y = ReduceSum<keepdims = 0>(x)")},
  };
}

std::vector<RuleCase> window_cases() {
  std::vector<RuleCase> cases{
      {"explicit-padding", on("float[1,1,7,6]", R"(y = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w))",
                              "float[1,1,2,3] w = {1, 2, 3, 4, 5, 6}")}};
  for (const char* rule : {"explicit-padding", "pool-from-slices"}) {
    for (const auto& [x, pool] : std::vector<std::pair<std::string, std::string>>{
             {"float[N,2,H,W]", "AveragePool<pads = [1, 0, 2, 1], count_include_pad = 1,"},
             {"float[N,2,H,W]", "AveragePool<pads = [1, 0, 2, 1], strides = [2, 1],"},
             {"float[1,2,8,7]",
              "AveragePool<pads = [1, 0, 1, 0], ceil_mode = 1, count_include_pad = 1, strides = [2, 2],"},
             {"float[1,2,8,7]", R"(MaxPool<auto_pad = "SAME_UPPER", dilations = [1, 2], strides = [2, 1],)"},
             {"float[1,2,8,7]", "LpPool<p = 3, ceil_mode = 1, strides = [2, 2],"}})
      cases.push_back({rule, on(x, text("y = {} kernel_shape = [3, 2]>(x)", pool))});
  }
  return cases;
}

std::vector<RuleCase> formula_cases() {
  std::vector<RuleCase> cases{
      {"compare-and-choose", on("int64[16]", "y = Clip(x, a, b)", "int64 a = {-9}, int64 b = {20}", "int64")},
      {"compare-and-choose", on("float[16]", "y = Clip<min = -0.5>(x)"), 9},
      {"plain-logic", on("bool[8] x, bool[8] z", "y = Xor(x, z)", "", "bool")},
      {"plain-logic", on("bool[8] c, bool[8] x, bool[8] z", "y = Where(c, x, z)", "", "bool")},
      {"other-formula", on("float[16]", "y = Pow(x, k)", "float k = {3}")},
      {"guarded-divisor", on("int32[16]", "y = Mod(x, k)", "int32[2,1] k = {-1, -7}", "int32")},
      {"remainder-from-quotient", on("int64[16]", "y = Mod(x, k)", "int64[3,1] k = {-1, -7, 5}", "int64")},
      {"remainder-from-quotient", on("int64[16]", "y = Mod<fmod = 1>(x, k)", "int64[2,1] k = {-7, 5}", "int64")},
      {"long-division", on("int32[32]", "y = Div(x, k)", "int32[5,1] k = {1, -7, 3, 100003, -2147483648}", "int32")},
      {"sum-in-pieces", on("int64[2,16]", "y = ReduceSum<keepdims = 0>(x, a)", "int64[1] a = {1}", "int64")},
      {"extreme-by-position", on("int64[2,3,4]", "y = ReduceMin<keepdims = 0>(x, a)", "int64[2] a = {0, -1}", "int64")},
      {"position-by-extreme", on("int8[N,300]", "y = ArgMin<axis = 1, select_last_index = 1>(x)", "", "int64")},
      {"position-by-extreme", on("float[N,5,2]", "y = Hardmax<axis = 1>(x)")},
      {"rank-by-counting", on("int8[300,2]", "v, y = TopK<axis = 0>(x, k)", "int64[1] k = {40}", "int64")},
      {"rank-by-counting", on("float[N,9]", "y, i = TopK<largest = 0>(x, k)", "int64[1] k = {3}")},
      {"norm-in-steps", on("float[N,6,2,2]", "y = LRN<size = 4, alpha = 0.5>(x)")},
      {"norm-in-steps", on("float[N,2,5]", "y = InstanceNormalization(x, s, s)", "float[2] s = {1, 2}")},
      {"norm-in-steps", on("float[N,2,5]", "y = BatchNormalization(x, s, s, s, s)", "float[2] s = {1, 2}")},
      {"norm-in-steps", on("float[N,5]", "y = LpNormalization(x)")},
      {"as-matmul", on("float[3,N] x, float[2,3] w",
                       "y = Gemm<transA = 1, transB = 1, alpha = 2.0, beta = 0.5>(x, w, c)", "float[2] c = {1, 2}")},
      {"as-matmul", on("float[2,3,4,5] x, float[2,6,4,5] w", R"(y = Einsum<equation = "bihd,bjhd->bhij">(x, w))")},
      {"as-matmul", on("float[2,3,4] x, float[4,3] w, float[2] v", R"(y = Einsum<equation = "...ij,ji,k">(x, w, v))")},
  };
  for (const char* call : {"Abs(x)", "Sign(x)", "Relu(x)", "PRelu(x, z)", "Min(x, z)", "Max(x, z, x)"})
    cases.push_back({"compare-and-choose", on("float[16] x, float[16] z", text("y = {}", call))});
  for (const char* call : {"IsNaN(x)", "IsInf<detect_negative = 0>(x)", "Cast<to = 9>(x)"})
    cases.push_back({"plain-logic", on("float[16]", text("y = {}", call), "", "bool")});
  for (const char* call : {"Cosh(x)", "Exp(x)", "Mean(x, z, x)", "Mish(x)", "Neg(x)", "Reciprocal(x)", "Sigmoid(x)",
                           "Softplus(x)", "Sub(x, z)", "Sum(x, z)", "Tan(x)"})
    cases.push_back({"other-formula", on("float[16] x, float[16] z", text("y = {}", call))});
  for (const char* op : {"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "ReduceL1<axes = [1], keepdims = 0>",
                         "ReduceL2", "ReduceLogSumExp<axes = [-1]>", "ReduceMean<axes = [0, 2]>", "ReduceSumSquare"})
    cases.push_back({"plain-reduction", on("float[N,3,4]", text("y = {}(x)", op)), 13});
  return cases;
}

std::vector<RuleCase> quantized_cases() {
  const std::string grids =
      "float s = {0.0625}, float big = {8}, uint8 u = {100}, int8 z = {-3}, int8[3,2] w = {127, -128, 5, 7, -9, 0}, "
      "int8[2,1,1,1] k = {127, -5}, float[2] each = {0.5, 0.25}, int8[2] none = {0, 0}, int32[2] b = {100, -50}";
  std::vector<RuleCase> cases{
      {"unsigned-factors", on("uint8[1,1,3,3]", "y = ConvInteger(x, k)", grids, "int32")},
      {"unsigned-factors", on("float[2]", "y = DequantizeLinear(w, each)", grids)},
      {"plain-arithmetic", on("int8[3,2]", "y = DequantizeLinear(x, each, none)", grids)},
      {"plain-arithmetic", on("float[N,8]", "y = QuantizeLinear(x, s, z)", grids, "int8")},
  };
  for (const char* rule : {"unsigned-factors", "plain-arithmetic"}) {
    cases.push_back({rule, on("uint8[N,3]", "y = MatMulInteger(x, w, u)", grids, "int32")});
    cases.push_back({rule, on("int8[N,3]", "y = QLinearMatMul(x, s, z, w, s, z, big, z)", grids, "int8")});
    cases.push_back({rule, on("uint8[1,1,3,3]", "y = QLinearConv(x, s, u, k, each, none, big, u, b)", grids, "uint8")});
  }
  std::vector<std::string> bytes;
  for (int i = 0; i < 256; ++i) bytes.push_back(std::to_string(i * 37 % 256));
  cases.push_back(
      {"smaller-blocks",
       on("float[2,400]", "y = com.microsoft.MatMulNBits<K = 400, N = 1, bits = 4, block_size = 256>(x, w, s, z)",
          text("uint8[1,2,128] w = {{{}}}, float[2] s = {{0.5, 2}}, uint8[1] z = {{147}}", join(bytes, ", ")))});
  return cases;
}

std::vector<RuleCase> move_cases() {
  std::vector<RuleCase> cases{
      {"flat-indices", on("float[3,4] x, float[2,2] u", R"(y = ScatterElements<axis = 1, reduction = "add">(x, i, u))",
                          "int64[2,2] i = {-1, 3, 0, 2}")},
      {"flat-indices", on("float[3,4,2] x, float[2,4,2] u", "y = ScatterND(x, i, u)", "int64[2,1] i = {-1, 0}")},
      {"flat-indices", on("float[2,3,4]", "y = GatherND<batch_dims = 1>(x, i)", "int64[2,2,1] i = {-1, 0, 1, 1}")},
      {"flat-indices", on("float[3,N]", "y = GatherElements(x, i)", "int32[2,1] i = {-1, 0}")},
      {"indices-from-front", on("float[N,3]", "y = Gather(x, i)", "int32[2] i = {-1, 0}")},
      {"as-gather", on("float[2] x", "y = OneHot<axis = 0>(i, n, x)", "int64[3] i = {-1, 0, 7}, int64 n = {4}")},
      {"as-gather", on("float[2,3] x", "y = Compress<axis = 1>(x, c)", "bool[3] c = {1, 0, 1}")},
      {"as-gather", on("float[4,2,3] x", "y = ReverseSequence(x, n)", "int64[2] n = {4, 2}")},
      {"bounded-slice",
       on("float[N,5]", "y = Slice(x, a, b, c, s)",
          "int64[1] a = {3}, int64[1] b = {-9223372036854775807}, int64[1] c = {1}, int64[1] s = {-1}")},
      {"slice-by-gathers", on("float[N,5]", "y = Slice(x, a, b, c, s)",
                              "int64[2] a = {-2, 1}, int64[2] b = {0, 9}, int64[2] c = {-1, 0}, int64[2] s = {-1, 2}")},
      {"group-by-group", on("float[N,4,3]", "y = Conv<group = 2>(x, w, b)",
                            "float[2,2,2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] b = {1, -1}")},
      {"group-by-group", on("float[N,4,3]", "y = ConvTranspose<group = 2, strides = [2]>(x, w, b)",
                            "float[4,1,2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] b = {1, -1}")},
      {"plain-moves", on("float[N,8,2,3]", "y = DepthToSpace<blocksize = 2>(x)")},
      {"plain-moves", on("float[N,8,2,3]", R"(y = DepthToSpace<blocksize = 2, mode = "CRD">(x))")},
      {"plain-moves", on("float[N,2,4,6]", "y = SpaceToDepth<blocksize = 2>(x)")},
      {"plain-moves", on("float[N,2,4,6]", R"(y = SpaceToDepth<blocksize = 2, mode = "CRD">(x))"), 28},
      {"plain-moves", on("float[N,5]", "a, y = Split<axis = 1, num_outputs = 2>(x)")},
      {"plain-moves", on("float[2,N]", "a, y = Split<axis = 1, num_outputs = 2>(x)")},
      {"plain-moves", on("float[N,2]", "y = Tile(x, r)", "int64[2] r = {2, 3}")},
      {"scan-forwards",
       on("float[2] h, float[3,2] x",
          R"(last, y = Scan<num_scan_inputs = 1, scan_input_directions = [1], scan_output_directions = [1],
          body = b (float[2] s, float[2] e) => (float[2] t, float[2] o) { m = Tanh(s) t = Add(m, e) o = Neg(t) }>(h, x))")},
      {"empty-count", on("float x", "y = Range(x, l, s)", "float l = {0.5}, float s = {0.25}")},
      {"empty-count",
       on("bool c, float[2] x",
          R"(y = Loop<body = b (int64 i, bool go, float[2] s) => (bool on, float[2] t) { on = Identity(go) t = Tanh(s) }>(n, c, x))",
          "int64 n = {2}")},
      {"no-ignored-attribute",
       "g (float[4] x) => (seq(float[]) y) <int64 n = {2}> { y = SplitToSequence<keepdims = 0>(x, n) }"},
  };
  for (const char* mode : {"constant", "edge", "reflect", "wrap"})
    cases.push_back({"plain-moves", on("float[3,5]", text(R"(y = Pad<mode = "{}">(x, p, k))", mode),
                                       "int64[4] p = {2, -1, 1, 3}, float k = {7}")});
  return cases;
}

std::vector<RuleCase> signal_cases() {
  std::vector<RuleCase> cases{
      {"unroll", on("float[3,2,4] x, float[1,2,4] w, float[1,2,2] r", "y = RNN<hidden_size = 2, clip = 0.5>(x, w, r)")},
      {"unroll",
       on("float[3,2,4] x, float[2,6,4] w, float[2,6,2] r, float[2,12] b",
          R"(y = GRU<hidden_size = 2, direction = "bidirectional", activations = ["HardSigmoid", "Tanh", "Sigmoid", "Softsign"], activation_alpha = [0.3]>(x, w, r, b, n))",
          "int32[2] n = {3, 2}")},
      {"unroll", on("float[3,N,4] x, float[1,6,4] w, float[1,6,2] r, float[1,12] b",
                    "a, y = GRU<hidden_size = 2, linear_before_reset = 1>(x, w, r, b)")},
      {"unroll", on("float[2,3,4] x, float[1,8,4] w, float[1,8,2] r, float[2,1,2] h, float[1,6] p",
                    R"(a, b, y = LSTM<hidden_size = 2, layout = 1>(x, w, r, "", "", h, h, p))")},
      {"fourier-by-matrix", on("float[N,6,1]", "y = DFT<onesided = 1>(x, n)", "int64 n = {5}"), 17},
      {"fourier-by-matrix", on("float[2,3,4,2]", "y = DFT<inverse = 1>(x, n, a)", "int64 n = {5}, int64 a = {1}")},
      {"fourier-by-matrix", on("float[1,12,1] x, float[4] w", "y = STFT(x, s, w)", "int64 s = {3}")},
      {"resize-by-gathers", on("float[1,1,H,W]", R"(y = Resize<mode = "cubic", exclude_outside = 1>(x, "", "", s))",
                               "int64[4] s = {1, 1, 5, 3}")},
      {"resize-by-gathers", on("int32[1,1,4,6]", R"(y = Resize(x, "", s))", "float[4] s = {1, 1, 2, 0.5}", "int32")},
  };
  for (const char* mode : {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"}) {
    cases.push_back({"resize-by-gathers",
                     on("float[1,2,5,7]",
                        text(R"(y = Resize<mode = "linear", coordinate_transformation_mode = "{}">(x, "", s))", mode),
                        "float[4] s = {1, 1, 1.5, 0.6}")});
  }
  return cases;
}

std::vector<RuleCase> all_rule_cases() {
  std::vector<RuleCase> cases;
  for (const auto family : {general_cases, window_cases, formula_cases, quantized_cases, move_cases, signal_cases})
    cases.append_range(family());
  return cases;
}

TEST(RepairRules, EachHasACase) {
  const std::vector<RuleCase> cases = all_rule_cases();
  for (const repair::RepairRule& rule : repair::all_repair_rules())
    EXPECT_TRUE(std::ranges::contains(cases, rule.name, &RuleCase::rule)) << rule.name;
}

// Each form that applies must pass the check on edge values, ONNX's checker, and `diff`.
TEST(RepairRules, KeepWhatTheModelComputes) {
  for (const auto& [name, graph, opset] : all_rule_cases()) {
    SCOPED_TRACE(text("{}: {}", name, graph));
    Model model = parse(graph, opset);
    model.opsets.push_back({"com.microsoft", 1});
    std::vector<Finding> notes;
    const TensorMap feeds = inputs::find_samples(model, {})[0].load(notes);
    const auto rule = std::ranges::find(repair::all_repair_rules(), name, &repair::RepairRule::name);
    ASSERT_NE(rule, repair::all_repair_rules().end());
    int applied = 0;
    for (int form = 0; form < rule->forms; ++form) {
      repair::Editor editor(model, feeds);
      const Node& node = *editor.model().graph->nodes().back();
      ASSERT_TRUE(rule->is_for(node));
      const auto [kind, reason] = editor.apply({&*rule, form}, node, repair::links_in(editor.model()));
      EXPECT_EQ(reason, "") << "form " << form;
      if (kind != repair::Editor::Outcome::Kind::kDone) continue;
      ++applied;
      const Model edited = editor.finish();
      const io::CheckerErrors errors = io::run_checker(edited);
      EXPECT_EQ(errors.nodes.empty() ? "" : errors.nodes[0].second, "") << "form " << form;
      const diff::Report report = diff::diff({.reproducers = {}}, model, edited);
      EXPECT_FALSE(report.is_identical);
      EXPECT_EQ(report.verdict, Verdict::kOk)
          << "form " << form << ": " << report.findings.at(0).message << " " << join(report.findings[0].details, "; ");
    }
    EXPECT_GT(applied, 0);
  }
}

TEST(RepairPattern, HoldsOperatorsTypesAndLinks) {
  const Model fault = parse(on("float[4]", "a = Relu(x) y = Add(a, x)"));
  const interp::Inference types(fault, {});
  const repair::Pattern pattern(fault, types, *fault.graph->nodes().back());
  const Model model = parse(R"(g (float[2,3] x, double[2] z) => (float[] swapped, double[] wide, float[] apart) {
      a = Relu(x) swapped = Add(x, a)  b = Relu(z) wide = Add(b, z)  c = Tanh(a) apart = Add(c, x) })");
  const std::vector<repair::Pattern::Place> places = pattern.places_in(model, interp::Inference(model, {}), {});
  ASSERT_EQ(places.size(), 1);
  EXPECT_EQ(places[0].nodes[0]->label, "swapped");
  EXPECT_THAT(places[0].links, testing::Contains(places[0].nodes[1]->outputs()[0]));
}

}  // namespace
}  // namespace assay::test
