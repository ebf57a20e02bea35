#include "worker/backend.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <charconv>

#include "worker/suggest.h"

namespace assay::worker {
namespace {

std::map<std::string, Opener>& openers() {
  static std::map<std::string, Opener> by_engine;
  return by_engine;
}

}  // namespace

Register::Register(const char* engine, Opener opener) { openers()[engine] = opener; }

std::unique_ptr<Backend> open_backend(const wire::Message& hello) {
  const auto found = openers().find(hello.get("engine"));
  if (found == openers().end()) throw Failure("missing", "the worker was built without " + hello.get("engine"));
  return found->second(hello, options_in(hello));
}

Options options_in(const wire::Message& request) {
  Options options;
  for (const std::string_view option : request.all("option")) {
    const size_t equals = option.find('=');
    options[std::string(option.substr(0, equals))] = option.substr(equals + 1);
  }
  return options;
}

std::vector<std::string> paths_in(const std::string& value) {
  std::vector<std::string> paths;
  for (size_t start = 0, end = 0; start < value.size(); start = end + 1) {
    end = std::min(value.find(':', start), value.size());
    // The loader would look for a bare name anywhere but here.
    const std::string path = value.substr(start, end - start);
    if (!path.empty()) paths.push_back(path.find('/') == std::string::npos ? "./" + path : path);
  }
  return paths;
}

int parse_threads(const std::string& value) {
  constexpr int kMostThreads = 4096;
  int threads = -1;
  const char* last = value.data() + value.size();
  if (std::from_chars(value.data(), last, threads).ptr != last || threads < 0 || threads > kMostThreads) {
    throw Failure("usage", "threads must be a number from 0 to 4096, not \"" + value + "\"");
  }
  return threads;
}

void no_such_option(const std::string& engine, const std::string& key, const std::vector<std::string>& known) {
  throw Failure("usage", engine + " has no option \"" + key + "\"; " +
                             suggest(key, known, "it has " + alternatives(known, " and ")));
}

const std::string& one_of(const std::string& key, const std::string& value, const std::vector<std::string>& choices) {
  if (std::count(choices.begin(), choices.end(), value) == 0)
    throw Failure("usage", key + " must be " + alternatives(choices) + ", not \"" + value + "\"");
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass what outlives the call
}

Library::Library(const std::vector<std::string_view>& paths, std::string title) : title_(std::move(title)) {
  std::string problem;
  for (size_t i = 0; i < paths.size() && handle_ == nullptr; ++i) {
    path_ = paths[i];
    handle_ = ::dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) problem = ::dlerror();
  }
  if (handle_ == nullptr) throw Failure("missing", "cannot load " + title_ + ": " + problem);
  if (link_map* loaded = nullptr; ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0)
    path_ = loaded->l_name;
}

void* Library::find(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace assay::worker
