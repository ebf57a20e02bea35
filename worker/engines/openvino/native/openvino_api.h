#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "worker/backend.h"

namespace assay::worker {

// OpenVINO's C API from 2025.1 on, in a library that is loaded at run time. Its headers come only with the whole
// engine, so the worker builds without them: every object is a pointer, and every function returns a status.
class OpenVino {
 public:
  using Object = std::shared_ptr<void>;

  // ov_shape_t
  struct Shape {
    int64_t rank = 0;
    int64_t* dims = nullptr;
  };

  explicit OpenVino(const std::vector<std::string_view>& libraries);

  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const Library& library() const { return library_; }

  // The arguments must have the very types of the function's parameters.
  template <class... Args>
  bool succeeds(const char* name, Args... args) const {
    return library_.require<int(Args...)>(name)(args...) == 0;
  }

  template <class... Args>
  void call(const char* name, Args... args) const {
    if (!succeeds(name, args...)) fail("refused", name);
  }

  // For a function whose last parameter receives a result.
  template <class Result, class... Args>
  Result get(const char* name, Args... args) const {
    Result result{};
    call(name, args..., &result);
    return result;
  }

  template <class... Args>
  Object make(const char* release, const char* name, Args... args) const {
    return {get<void*>(name, args...), library_.require<void(void*)>(release)};
  }

  template <class... Args>
  std::string get_text(const char* name, Args... args) const {
    return static_cast<const char*>(make("ov_free", name, args...).get());
  }

  // Throws the engine's last message.
  [[noreturn]] void fail(const char* cause, const std::string& function = "a call") const;

  // The tensor shares the view's memory.
  [[nodiscard]] Object tensor_of(const wire::TensorView& view) const;
  // The view shares the tensor's.
  [[nodiscard]] wire::TensorView view_of(const std::string& name, const Object& tensor) const;

  [[nodiscard]] std::vector<std::string> devices_of(const Object& core) const;

 private:
  Library library_;
  std::string version_;
};

}  // namespace assay::worker
