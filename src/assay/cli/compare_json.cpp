#include <algorithm>

#include "assay/cli/compare.h"

namespace assay::cli {
namespace {

Datum side_record(const Type& type, bool is_measured, const compare::Moments& moments) {
  Keys keys = type_keys(type);
  keys.append_range(only_if(is_measured, Keys{{"mean", finite_or_null(moments.mean), "Of its finite values"},
                                              {"std", finite_or_null(moments.deviation), "Their standard deviation"},
                                              {"min", moments.min, "The least of them"},
                                              {"max", moments.max, "The greatest of them"},
                                              {"nans", moments.nans, "How many values are NaN"}}));
  return record("Side", "One tensor of a pair. Its figures are missing where the shapes differ.", keys);
}

Datum outlier_record(const compare::Outlier& outlier) {
  return record("Outlier", "A value outside the tolerance.",
                {{"position", outlier.position, "Its index"},
                 {"a", outlier.a, "The value in A, as text"},
                 {"b", outlier.b, "The value in B, as text"}});
}

Datum bin_record(const compare::Bin& bin) {
  return record("Bin", "Both ends are 0 for equal values, and null for errors that are not finite.",
                {{"low", finite_or_null(bin.low), "The least absolute error in it"},
                 {"high", finite_or_null(bin.high), "Its errors are below this"},
                 {"count", bin.count, "How many there are"}});
}

Datum top_k_record(const compare::TopK& top) {
  return record("TopK", "How far the largest values along the last axis are at the same positions.",
                {{"k", top.k, "How many of each row were compared"},
                 {"rows", top.rows, "How many rows there are"},
                 {"top_1", top.first, "The share of the rows that have the same largest"},
                 {"overlap", top.overlap, "The share of the `k` largest that both have"}});
}

Datum pair_record(const compare::Report::Pair& pair) {
  const bool is_measured = pair.metrics.has_value();
  const compare::Metrics m = pair.metrics.value_or(compare::Metrics());
  const Datum outliers = record("Outliers", "The values outside the tolerance.",
                                {{"count", m.outliers, "How many there are"},
                                 {"share", share_of_outliers(pair), "Their share of all values"},
                                 {"worst", list_of(m.worst, outlier_record), "A few of them"}});
  Keys keys{{"name", pair.name, "The tensor's name"},
            {"agrees", pair.agrees, "Whether the pair passes in its mode"},
            {"mode", pair.mode, "The mode that was used: never `auto`, and also `custom` or `exact`"},
            {"rtol", pair.tolerance.rtol, "The relative tolerance that was used"},
            {"atol", pair.tolerance.atol, "The absolute one"},
            {"a", side_record(pair.a, is_measured, m.a), "The expected tensor"},
            {"b", side_record(pair.b, is_measured, m.b), "The other"}};
  keys.append_range(only_if(
      is_measured, Keys{{"max_abs_error", finite_or_null(m.max_abs), "The largest absolute error"},
                        {"mean_abs_error", finite_or_null(m.mean_abs), "The mean absolute error"},
                        {"max_rel_error", finite_or_null(m.max_rel), "The largest error relative to A"},
                        {"mean_rel_error", finite_or_null(m.mean_rel), "The mean error relative to A"},
                        {"max_ulps", finite_or_null(m.max_ulps), "The largest error in ULPs of the narrower type"},
                        {"mean_ulps", finite_or_null(m.mean_ulps), "The mean error in those ULPs"},
                        {"error_std", finite_or_null(m.deviation), "The standard deviation of the differences"},
                        {"cosine", finite_or_null(m.cosine), "The cosine similarity"},
                        {"outliers", outliers, "The values outside the tolerance"},
                        {"histogram", list_of(m.histogram, bin_record), "The absolute errors, by powers of ten"},
                        {"top_k", or_null(m.top_k, top_k_record), "Null for integers, and for a last axis of 1"}}));
  return record("Pair",
                "Two tensors that stand for each other. Errors are over the places where both are finite, and are "
                "missing where the shapes differ.",
                keys);
}

Datum preprocessing_record(const compare::Report::Preprocessing& found) {
  return record(
      "Preprocessing", "How a tensor was made from a picture. Texts are spelt as the flags take them.",
      {{"resize", found.resize, "Empty for a crop of what just covers the input"},
       {"pad", found.pad, "Empty unless there is a letterbox"},
       {"channel_order", found.order, "`rgb`, `bgr`, `grey`, or `unknown` if the picture has too little colour"},
       {"channels_last", found.channels_last, "The order of the values in memory"},
       {"orientation", found.orientation, "`upright`, or how it is turned"},
       {"range", found.range, "What black and white became before they were normalised"},
       {"mean", found.mean, "What was then subtracted, or empty"},
       {"std", found.deviation, "What that was divided by, or empty"},
       {"flags", found.flags, "The flags with which assay makes the same tensor"}});
}

}  // namespace

double share_of_outliers(const compare::Report::Pair& pair) {
  const int64_t values = std::max<int64_t>(count_of(pair.a.dims().value_or(Dims{})), 1);
  return pair.metrics ? static_cast<double>(pair.metrics->outliers) / static_cast<double>(values) : 0;
}

Datum compare_report(const compare::Report& report) {
  return record("CompareReport", "",
                {{"a", report.a, "The file or folder with the expected tensors"},
                 {"b", report.b, "The one that was compared with it"},
                 {"verdict", sameness_word(report.verdict), "Whether all tensors agree"},
                 {"tensors", list_of(report.pairs, pair_record), "One for each pair"},
                 {"preprocessing",
                  only_if(report.preprocessing.has_value(),
                          preprocessing_record(report.preprocessing.value_or(compare::Report::Preprocessing()))),
                  "There if A is a picture that B was made from"},
                 {"findings", finding_list(report.findings), "What differs, and what was not compared"}});
}

}  // namespace assay::cli
