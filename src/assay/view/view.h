#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/base/bytes.h"

namespace assay::view {

// `assay view`
struct Options {
  static constexpr uint64_t kNextFree = UINT64_MAX;

  Path model, other;  // The other is a second model or a report.
  std::vector<std::string> reports, shapes;
  Path output;  // if empty, the page is served

  std::string host = "127.0.0.1";
  uint64_t port = kNextFree;
  bool has_no_browser = false;
  bool ends_with_input = false;
};

struct Report {
  Path written;
  std::string url;
  bool is_open_to_others = false;
};

// Calls `on_ready` with the file that it wrote, or with its URL. In the second case it then serves until interrupted.
void view(const Options& options, const std::function<void(const Report&)>& on_ready);

}  // namespace assay::view
