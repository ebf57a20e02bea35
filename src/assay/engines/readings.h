#pragma once

#include <cmath>
#include <map>

#include "assay/engines/storage_layout.h"

// The ways in which a saved tensor can be read as one of the model's, and how well each fits.
namespace assay::engines {

// The values of one of the model's tensors at some places, which depend on its size alone.
struct Fingerprint {
  DType dtype = DType::kUndefined;
  Dims dims;
  std::vector<double> values;

  Fingerprint(DType model_type, const Tensor& tensor);
};

struct Reading {
  StorageLayout form;

  // The root mean square of the differences, over the standard deviation of the model's tensor. An error in the scale
  // or the offset counts for little. It is about 1 for tensors that have nothing in common.
  double distance = INFINITY;

  bool has_fitted_scale = false;
};

// Below this distance a reading is plainly one of that tensor, if perhaps a faulty one.
inline constexpr double kPlainDistance = 0.45;

// A tensor that a device or an engine has saved.
class SavedTensor {
 public:
  // `stored` has the bytes of a raw file as uint8. What `given` says of the form is not questioned.
  SavedTensor(Tensor stored, bool is_raw, StorageLayout given = {})
      : stored_(std::move(stored)), is_raw_(is_raw), given_(std::move(given)) {}

  // The best first. The model's own order comes before any other that fits as well.
  [[nodiscard]] std::vector<Reading> readings_as(const Fingerprint& wanted) const;

  [[nodiscard]] Recorded read(const StorageLayout& form, const Type& type) const;

  [[nodiscard]] size_t bytes() const { return stored_.bytes().size(); }
  [[nodiscard]] bool has_dims(const Dims& dims) const { return !is_raw_ && stored_.dims() == dims; }

 private:
  struct Sampled {
    StorageLayout form;
    std::vector<float> values;
  };

  [[nodiscard]] Tensor as_type(DType dtype) const;
  [[nodiscard]] const std::vector<Sampled>& sampled_as(const Fingerprint& wanted) const;

  Tensor stored_;
  bool is_raw_;
  StorageLayout given_;
  mutable std::map<std::pair<DType, Dims>, std::vector<Sampled>> sampled_;
};

// Up to this distance, so many values are not alike by chance.
double distance_beyond_chance(int64_t count);

// "channels-last (NHWC), int8". Empty for the model's own form.
std::string in_words(const StorageLayout& form, DType model_type);

}  // namespace assay::engines
