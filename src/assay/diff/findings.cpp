#include "assay/diff/findings.h"

#include <algorithm>
#include <array>

#include "assay/io/model_file.h"
#include "assay/io/provenance.h"
#include "assay/io/test_data.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/verify/error_map.h"
#include "assay/verify/patterns.h"

namespace assay::diff {
namespace {

using kernels::Vec;

// With bars for weights that were rounded in another way.
Estimate with_bars(Estimate value) {
  if (value.variance || !is_float(value.dtype)) return value;
  const double unit = format_of(value.dtype).unit_roundoff();
  const double usual = kernels::root_mean_square(value.values);
  value.variance = kernels::combine(
      value.values, value.values, [&](const Vec& y, const Vec&) { return add_square(0, unit * unit, abs(y) + usual); });
  return value;
}

std::vector<Explanation> explanations_of(const Estimate& a, const Tensor& b) {
  if (!is_numeric(a.dtype) || !is_numeric(b.dtype())) return {};
  const Estimate expected = with_bars(a);
  std::vector guesses{verify::transposed(expected, b)};
  if (!guesses[0] && a.dims() == b.dims()) {
    verify::Errors errors(expected, b);
    guesses = {one_channel(errors).or_else([&] { return only_borders(errors); })};
    guesses.push_back(
        not_finite(errors).or_else([&] { return saturated(errors); }).or_else([&] { return gain_or_offset(errors); }));
  }
  std::vector<Explanation> fits;
  for (const verify::Guess& guess : guesses) {
    if (guess) fits.push_back(*guess);
  }
  return fits;
}

}  // namespace

std::vector<std::string> difference_of(const Estimate& a, const Tensor& b) {
  if (a.dims() != b.dims()) return {text("the shape is {} in A, and {} in B", to_text(a.dims()), to_text(b.dims()))};
  if (!is_numeric(a.dtype) || !is_numeric(b.dtype())) return {"the values differ"};
  const verify::Errors errors(with_bars(a), b);
  if (errors.wrong.empty()) return {"the values differ in their last digits"};
  const int64_t worst = std::ranges::max(errors.wrong, {}, [&](int64_t i) {
    const double gap = std::abs(errors.got[i] - errors.right[i]);
    return std::isnan(gap) ? INFINITY : gap;
  });
  const int digits = digits_to_tell(errors.got[worst], errors.right[worst]);
  return {text("{} of {} differ; at {} A has {}, and B {}", errors.wrong.size(), counted(b.size(), "value"),
               to_text(position_of(worst, b.dims())), element_text(a.values, worst, digits),
               element_text(b, worst, digits))};
}

Finding finding_on(const Parting& parting, const std::vector<Change>& changes) {
  // To take a tensor out of a sequence is no more than to name one of several outputs.
  verify::Group nodes = parting.nodes;
  if (nodes.size() > 1 && nodes.back()->is("SequenceAt")) nodes.pop_back();
  Finding finding{.rule = "models-part",
                  .nodes = labels_of(nodes),
                  .tensor = parting.value->name,
                  .message = text("the models part at {}", verify::subject_of(nodes)),
                  .help = "they agree on all that these nodes read, so look at what was done to them",
                  .sources = io::sources_of(nodes),
                  .is_one_of_outputs = nodes.size() != parting.nodes.size() || nodes.back()->outputs().size() > 1};
  if (parting.other == nullptr) {
    finding.details.push_back(text("B has no tensor like \"{}\", or like any after it", parting.value->name));
    return finding;
  }
  if (!parting.other_nodes.empty()) {
    finding.details.push_back(text(R"(for "{}" B has "{}", from {})", parting.value->name, parting.other->name,
                                   verify::subject_of(parting.other_nodes)));
  }
  finding.details.append_range(difference_of(parting.in_a, parting.in_b));
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kChanged && std::ranges::contains(finding.nodes, change.a)) {
      finding.details.push_back(text("in B's {}, {}", change.b, change.text));
    }
  }
  finding.explanations = explanations_of(parting.in_a, parting.in_b);
  finding.map = verify::map_of(with_bars(parting.in_a), parting.in_b);
  return finding;
}

void write_reproducer(const Parting& parting, const Model& a, const Model& b, const Path& path, Finding& finding) {
  const Tensor right = parting.in_a.rounded();
  const auto type_in_a = [&](const Value& v) {
    return type_holding(v, &v == parting.value ? right : parting.inputs.at(v.name));
  };
  OutputFolder folder(path, OutputFolder::Kind::kReproducer);
  io::save_test_data(cut_out(a, {.nodes = parting.nodes, .outputs = std::array{parting.value}, .type_of = type_in_a}),
                     parting.inputs, {&right, 1}, folder);
  finding.reproducer_content = "those nodes of A, their inputs and their output";

  bool reads_the_same = !parting.other_nodes.empty();
  const auto type_in_b = [&](const Value& value) {
    if (&value == parting.other)
      return Type::tensor(value.type.is_tensor() ? value.type.dtype : right.dtype(), shape_of(parting.in_b.dims()));
    reads_the_same &= parting.shared.contains(&value);
    return reads_the_same ? Type::of(parting.inputs.at(parting.shared.at(&value))) : Type();
  };
  if (reads_the_same) {
    const Model other =
        cut_out(b, {.nodes = parting.other_nodes, .outputs = std::array{parting.other}, .type_of = type_in_b});
    // Every name but those of the inputs gets a prefix, so that none can clash with A's.
    std::map<std::string, std::string> names;
    for (const auto& [value, name] : parting.shared) names[value->name] = name;
    for (const auto& value : other.graph->values()) {
      value->name = std::ranges::contains(other.graph->inputs, value.get()) ? names[value->name] : "b/" + value->name;
    }
    if (reads_the_same) io::save_model(other, folder.place_of("other.onnx"));
    if (reads_the_same) finding.reproducer_content = "those nodes of each model, with their inputs and A's output";
  }
  folder.commit();
  finding.reproducer = path;
}

}  // namespace assay::diff
