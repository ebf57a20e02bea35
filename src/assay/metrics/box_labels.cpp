#include "assay/metrics/box_labels.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/error.h"
#include "assay/io/csv.h"
#include "assay/io/json.h"

namespace assay::metrics {

CocoLabels::CocoLabels(Path path) : file(std::move(path)) {
  const auto read = [&](io::Json& json) {
    for (const io::Json& category : json.at("categories"))
      categories.emplace_back(category.at("id"), category.value("name", ""));
    std::ranges::sort(categories);
    std::map<io::Json, Answer*> by_id;
    for (const io::Json& image : json.at("images")) {
      std::string name = image.at("file_name");
      std::ranges::replace(name, '\\', '/');
      const auto [entry, is_new] = pictures.try_emplace(Path(name).filename());
      if (!is_new) bad_input("{} lists two pictures that are called {}", file.string(), entry->first);
      Answer& picture = entry->second;
      picture = {.height = image.value("height", int64_t{0}), .width = image.value("width", int64_t{0})};
      picture.image_id = image.at("id").is_number() ? image["id"].get<int64_t>() : std::ssize(pictures);
      by_id[image["id"]] = &picture;
    }
    for (const io::Json& annotation : json.at("annotations")) {
      const auto id = annotation.at("category_id").get<int64_t>();
      const auto category = std::ranges::lower_bound(categories, id, {}, [](const auto& each) { return each.first; });
      const auto picture = by_id.find(annotation.at("image_id"));
      if (category == categories.end() || category->first != id)
        bad_input("{} has a box of the category {}, which it does not list", file.string(), id);
      if (picture == by_id.end()) continue;
      const auto [x, y, width, height] = annotation.at("bbox").get<std::array<double, 4>>();
      const io::Json crowd = annotation.value("iscrowd", io::Json(0));
      const bool is_crowd = crowd == 1 || crowd == true;
      picture->second->boxes.push_back(
          {x, y, x + width, y + height, 1, category - categories.begin(), is_crowd, is_crowd});
    }
  };
  io::read_json_file(file, "file of COCO's annotations", "it has the lists images, annotations and categories", read);
}

Answer CocoLabels::of(const Path& picture) const {
  const auto found = pictures.find(picture.filename());
  if (found == pictures.end()) bad_input("{} does not list this picture", file.string());
  return found->second;
}

Box yolo_box(std::span<const double> numbers, const inputs::ImageFrame& frame) {
  constexpr double kBeyondEdge = 1.5;
  if (numbers.size() < 5) bad_input("a box has a class, its centre, its width and its height");
  if (!(numbers[0] >= 0 && numbers[0] < kMostBoxClasses) || numbers[0] != std::floor(numbers[0]))
    bad_input("{} is no class", numbers[0]);
  const std::span<const double> shares = numbers.subspan(1);
  // An outline has three points or more. Key points, which come in threes, follow a box.
  const bool is_outline = shares.size() >= 6 && shares.size() % 2 == 0 && std::ranges::max(shares) <= kBeyondEdge;
  if (!std::ranges::all_of(shares.first(4), [](double share) { return std::abs(share) <= kBeyondEdge; }))
    bad_input("a box must be given in shares of the picture, from 0 to 1, and not in pixels");
  Box box{shares[0] - (shares[2] / 2), shares[1] - (shares[3] / 2), shares[0] + (shares[2] / 2),
          shares[1] + (shares[3] / 2)};
  if (is_outline) {
    const auto [left, right] = std::ranges::minmax(shares | std::views::stride(2));
    const auto [top, bottom] = std::ranges::minmax(shares.subspan(1) | std::views::stride(2));
    box = {left, top, right, bottom};
  }
  const auto width = static_cast<double>(frame.picture_width);
  const auto height = static_cast<double>(frame.picture_height);
  return {box.left * width, box.top * height, box.right * width, box.bottom * height, 1, std::llround(numbers[0])};
}

std::vector<Box> load_yolo_labels(const Path& file, const inputs::ImageFrame& frame) {
  std::vector<Box> boxes;
  for (const std::vector<std::string>& row : io::load_csv(file)) {
    std::vector<double> numbers;
    for (const std::string& cell : row) numbers.push_back(parse_number(cell).value_or(NAN));
    boxes.push_back(within(text("{}, row {}", file.string(), boxes.size() + 1), [&] {
      if (std::ranges::any_of(numbers, [](double number) { return std::isnan(number); }))
        bad_input("\"{}\" is not all numbers", join(row, " "));
      return yolo_box(numbers, frame);
    }));
  }
  return boxes;
}

}  // namespace assay::metrics
