#pragma once

#include <deque>

#include "assay/net/http.h"
#include "assay/view/page.h"

namespace assay::view {

// The viewer's routes. They name pages and tensors by number, so no request can name a file.
class Site {
 public:
  static constexpr uint64_t kLargestDrop = uint64_t{4} << 30;

  explicit Site(Page given) : given_(std::move(given)) {}

  net::Response answer(const net::Request& request);

 private:
  net::Response drop(const Page& onto, const net::Request& request);

  Page given_;
  std::deque<std::pair<std::string, Page>> dropped_;  // the latest, each under a path that cannot be guessed
};

}  // namespace assay::view
