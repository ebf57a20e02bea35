#include "assay/view/view.h"

#include <cstdlib>
#include <mutex>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/process.h"
#include "assay/net/server.h"
#include "assay/view/dot.h"
#include "assay/view/site.h"

namespace assay::view {
namespace {

constexpr uint64_t kFirstPort = 8080;
constexpr int kPortsTried = 100;

Page page_of(const Options& options) {
  Page page;
  for (const Path& file : {options.model, options.other}) {
    if (!file.empty()) page.add(file, options.shapes);
  }
  for (const std::string& report : options.reports) page.add_report(report);
  if (page.models.empty() && (!page.overlays.empty() || !options.output.empty()))
    throw Error(Cause::kBadInput, "no model is given", "name it first: assay view model.onnx report.json");
  page.require_own_reports();
  return page;
}

void write(const Options& options) {
  const std::string ending = ending_of(options.output);
  const bool is_page = ending == ".html";
  const bool is_dot = ending == ".dot";
  if (!is_page && !is_dot && ending != ".svg" && ending != ".png")
    throw Error(Cause::kBadInput, text("cannot tell what to write to {}", options.output.string()),
                "end its name in .html, .dot, .svg or .png");
  const Page page = page_of(options);
  if (is_page) return write_file(options.output, html_of(page, false));
  if (page.models.size() > 1)
    throw Error(Cause::kBadInput, text("a {} file shows one model", ending), "write .html to compare two");
  write_file(options.output, is_dot ? dot_of(page) : picture_of(page, ending.substr(1)));
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Without a display, xdg-open would start a browser for the terminal.
void open_browser(const std::string& url) {
  std::vector<std::string> browsers = split(variable("BROWSER"), ':');
  if (!variable("WSL_DISTRO_NAME").empty()) browsers.insert(browsers.end(), {"wslview", "explorer.exe"});
  if (!variable("DISPLAY").empty() || !variable("WAYLAND_DISPLAY").empty()) browsers.emplace_back("xdg-open");
  for (const std::string& browser : browsers) {
    if (!browser.empty() && start_program(std::vector{browser, url})) return;
  }
}

}  // namespace

void view(const Options& options, const std::function<void(const Report&)>& on_ready) {
  if (!options.output.empty()) {
    write(options);
    return on_ready({.written = options.output});
  }
  Site site(page_of(options));
  const bool is_free = options.port == Options::kNextFree;
  net::Server server(options.host, is_free ? kFirstPort : options.port, is_free ? kPortsTried : 1);
  server.catch_signals();
  on_ready({.url = server.url(), .is_open_to_others = !server.is_loopback()});
  if (!options.has_no_browser) open_browser(server.url());
  std::mutex turn;
  server.run({.answer =
                  [&](const net::Request& request, const net::Respond& respond) {
                    const std::scoped_lock lock(turn);
                    respond(site.answer(request));
                  },
              .largest_body = Site::kLargestDrop,
              .ends_with_input = options.ends_with_input});
}

}  // namespace assay::view
