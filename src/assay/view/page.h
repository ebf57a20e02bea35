#pragma once

#include <memory>
#include <string>
#include <vector>

#include "assay/diff/structure.h"
#include "assay/view/document.h"

namespace assay::view {

struct Overlay {
  std::string name;
  std::shared_ptr<const io::Json> report;  // of any command
};

// What one page shows: up to two models, with reports laid over them.
struct Page {
  std::vector<std::shared_ptr<const Document>> models;
  std::vector<diff::Change> changes;
  std::vector<Overlay> overlays;

  // Adds a file that ends in .json as a report, and any other as a model.
  void add(const Path& file, const std::vector<std::string>& shapes);
  void add_report(const Path& file);

  // One for each model. This reads the weights.
  [[nodiscard]] std::vector<std::string> digests() const;

  // Throws if a report is about none of the models.
  void require_own_reports() const;
};

// The whole viewer in one file. A page that is served can ask for weights, and any other holds none.
std::string html_of(const Page& page, bool is_served);

// For `--html`: the models with a command's report. One that cannot be read is left out, since the report says why.
void write_report(const Path& path, const std::vector<Path>& models, const std::vector<std::string>& shapes,
                  const io::Json& report);

// The viewer's HTML before and after a page's data. web/build.ts generates these.
std::string_view html_head();
std::string_view html_tail();

}  // namespace assay::view
