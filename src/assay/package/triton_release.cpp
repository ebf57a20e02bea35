#include <algorithm>

#include "assay/io/schemas.h"
#include "assay/lint/table.h"
#include "assay/package/parts.h"

// Which release of Triton serves a package, and whether the engine in it loads the model.
namespace assay::package {
namespace {

// Releases are written YY.MM, so they sort as text.
constexpr std::string_view kOldestRelease = "24.08";
constexpr std::string_view kNewestRelease = "26.09";

}  // namespace

std::string triton_release_for(const std::string& asked) {
  if (asked.empty()) return std::string(kNewestRelease);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (asked.size() != 5 || asked[2] != '.' || std::ranges::count_if(asked, is_digit) != 4 || asked < kOldestRelease)
    bad_input("--triton-release is {} or later, written as {}, not \"{}\"", kOldestRelease, kNewestRelease, asked);
  return asked;
}

std::shared_ptr<const bench::Workload> fit_to_triton_release(std::shared_ptr<const bench::Workload> work,
                                                             const Options& options) {
  const engines::Spec spec = engines::Spec::parse(options.engine);
  const std::map<std::string, std::string>& versions = triton_backend_of(spec).versions;
  const auto later = versions.upper_bound(options.triton_release);
  if (later == versions.begin() || options.triton_release > kNewestRelease) return work;
  const lint::Table& table = lint::table_of(spec.name);
  const lint::Table::Release& engine = table.releases[table.index_for(std::prev(later)->second)];

  const int64_t opset = opset_version(work->model.opsets, "");
  const int64_t needed = std::min(work->model.ir_version, io::lowest_ir_version(work->model));
  if (opset > engine.newest_opset || needed > engine.ir_version) {
    throw Error(Cause::kUnsupported,
                text("the model needs opset {} and IR version {}, and the {} of Triton {} reads up to opset {} and IR "
                     "version {}",
                     opset, needed, table.title, options.triton_release, engine.newest_opset, engine.ir_version),
                text("package what `assay convert --opset {}` writes, or name a later release with --triton-release",
                     std::min(opset, engine.newest_opset)));
  }
  if (work->model.ir_version <= engine.ir_version) return work;

  // Exporters write their own IR version, whatever the model uses of it.
  const auto older = std::make_shared<bench::Workload>(*work);
  older->model.ir_version = engine.ir_version;
  older->model.file.clear();
  return older;
}

}  // namespace assay::package
