// Tests a chip's kernels against assay's reference, from the chip team's own C++17 program. See docs/guides/chips.md.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "testing.h"

namespace assay {  // NOLINT(modernize-concat-nested-namespaces): C++17 cannot nest an inline one
inline namespace v1 {

using Shape = std::vector<int64_t>;

// One node of ONNX, and how its inputs are made:
//
//   Case("pool", "MaxPool").input({1, 4, 9, 9}).attributes("kernel_shape = [3, 3], pads = [1, 1, 1, 1]")
class Case {
 public:
  Case(std::string name, std::string op) : name_(std::move(name)), op_(std::move(op)) {}

  // The inputs, in order: generated, generated within a range, given, or left out.
  Case& input(Shape shape, int32_t type = ASSAY_FLOAT32) { return add({type, std::move(shape), 0, 0, {}}); }
  Case& input(Shape shape, int32_t type, double low, double high) {
    return add({type, std::move(shape), low, high, {}});
  }
  template <class T>
  Case& input(Shape shape, int32_t type, const std::vector<T>& values) {
    const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return add({type, std::move(shape), 0, 0, bytes});
  }
  Case& no_input() { return input({}, ASSAY_ABSENT); }

  // As in ONNX's text format: `axis = 1, mode = "edge"`.
  Case& attributes(std::string text) { return set(attributes_, std::move(text)); }
  Case& opset(int64_t version) { return set(opset_, version); }
  Case& outputs(size_t count) { return set(outputs_, count); }

  // What about half of the generated values are: ties, zeros, large, largest, smallest, subnormal, infinity or nan.
  Case& values(std::string kind) { return set(values_, std::move(kind)); }
  Case& seed(uint64_t number) { return set(seed_, number); }

  // In place of the error bars, as for `assay compare`: strict, loose, statistical or auto; or tolerances.
  Case& mode(std::string name) { return set(mode_, std::move(name)); }
  Case& tolerance(double rtol, double atol) { return set(tolerance_, std::optional(std::pair(rtol, atol))); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& op() const { return op_; }

  friend std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.name_; }

 private:
  friend class Suite;

  struct Input {
    int32_t type;
    Shape shape;
    double low, high;
    std::optional<std::string> bytes;
  };

  Case& add(Input input) {
    inputs_.push_back(std::move(input));
    return *this;
  }
  template <class T>
  Case& set(T& member, T value) {
    member = std::move(value);
    return *this;
  }

  std::string name_, op_, attributes_, values_, mode_;
  std::vector<Input> inputs_;
  int64_t opset_ = 0;
  size_t outputs_ = 1;
  uint64_t seed_ = 0;
  std::optional<std::pair<double, double>> tolerance_;
};

// Dense and row-major. Its memory is the sample's.
struct Buffer : AssayTensor {
  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data);
  }
  [[nodiscard]] int64_t size() const { return assay_element_count(this); }
  [[nodiscard]] Shape shape() const { return {dims, dims + rank}; }
};

struct Verdict {
  bool is_right = false;
  std::string text;  // where the results are wrong, and what explains it

  explicit operator bool() const { return is_right; }
};

// A case's inputs, and the memory for its outputs.
class Sample {
 public:
  [[nodiscard]] const Case& spec() const { return spec_; }
  [[nodiscard]] const Buffer& input(size_t index) const { return inputs_.at(index); }
  [[nodiscard]] const Buffer& output(size_t index = 0) const { return outputs_.at(index); }

  // What the outputs hold now. The suite keeps the verdict for its report.
  [[nodiscard]] Verdict judge() const {
    const int status = assay_sample_judge(handle_.get());
    if (status < 0) throw std::runtime_error(assay_message());
    return {status == 0, assay_message()};
  }

  friend std::ostream& operator<<(std::ostream& out, const Sample& each) {
    return out << "the results of " << each.spec_;
  }

 private:
  friend class Suite;

  Sample(Case spec, std::shared_ptr<AssaySample> handle)
      : spec_(std::move(spec)),
        handle_(std::move(handle)),
        inputs_(buffers(assay_sample_inputs)),
        outputs_(buffers(assay_sample_outputs)) {}

  [[nodiscard]] std::vector<Buffer> buffers(decltype(&assay_sample_inputs) list) const {
    size_t count = 0;
    const AssayTensor* tensors = list(handle_.get(), &count);
    std::vector<Buffer> all;
    for (size_t i = 0; i < count; ++i) all.push_back({tensors[i]});
    return all;
  }

  Case spec_;
  std::shared_ptr<AssaySample> handle_;
  std::vector<Buffer> inputs_, outputs_;
};

// What cannot be done, such as a case that is not valid ONNX, throws std::runtime_error.
class Suite {
 public:
  // The chip's precision: fp32, tf32, bf16, fp16, or the path of a profile.
  explicit Suite(const std::string& profile = "fp32")
      : handle_(checked(assay_suite_open(profile.c_str())), assay_suite_free) {}

  Suite& add(Case each) {
    cases_.push_back(std::move(each));
    return *this;
  }

  // Calls chip(sample) for each case that was added, and judges what it wrote. Returns the verdicts that are wrong.
  template <class Chip>
  std::vector<Verdict> run(Chip&& chip) {
    std::vector<Verdict> wrong;
    for (const Case& each : cases_) {
      const Sample sample = prepare(each);
      chip(sample);
      if (Verdict verdict = sample.judge(); !verdict) wrong.push_back(std::move(verdict));
    }
    return wrong;
  }

  [[nodiscard]] Sample prepare(const Case& each) const {
    std::vector<AssayInput> inputs;
    for (const auto& [type, shape, low, high, bytes] : each.inputs_) {
      void* data = bytes ? const_cast<char*>(bytes->data()) : nullptr;
      inputs.push_back(
          {{"", type, static_cast<int32_t>(shape.size()), shape.data(), data, bytes ? bytes->size() : 0}, low, high});
    }
    const auto& tolerance = each.tolerance_;
    const AssayCase spec{sizeof(AssayCase),
                         each.name_.c_str(),
                         each.op_.c_str(),
                         each.attributes_.c_str(),
                         each.opset_,
                         inputs.data(),
                         inputs.size(),
                         each.outputs_,
                         each.values_.c_str(),
                         each.seed_,
                         each.mode_.c_str(),
                         tolerance ? &tolerance->first : nullptr,
                         tolerance ? &tolerance->second : nullptr};
    return {each, {checked(assay_sample_make(handle_.get(), &spec)), [suite = handle_](AssaySample* sample) {
                     assay_sample_free(sample);
                   }}};
  }

  // Of all that was judged: JUnit for .xml, JSON for .json, Markdown for .md, and else text.
  void write_report(const std::string& path) const {
    if (assay_suite_write_report(handle_.get(), path.c_str()) != 0) throw std::runtime_error(assay_message());
  }

 private:
  template <class T>
  static T* checked(T* made) {
    if (made == nullptr) throw std::runtime_error(assay_message());
    return made;
  }

  std::shared_ptr<AssaySuite> handle_;
  std::vector<Case> cases_;
};

}  // namespace v1
}  // namespace assay
