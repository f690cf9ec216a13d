#include "index/tiles.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "index/precision.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kSmallTile = kTileSize / 8;
constexpr std::size_t kFrameSample = 15;

double median(std::array<double, kFrameSample>& values) {
  std::nth_element(values.begin(), values.begin() + kFrameSample / 2, values.end());
  return values[kFrameSample / 2];
}

double square(double value) { return value * value; }

double squared_diagonal(const Index& index, std::size_t node_id, std::size_t lane) {
  const double* box = index.boxes(node_id) + lane;
  double sum = 0;
  for (std::size_t j = 0; j < index.dimension(); ++j) {
    sum += square(box[(2 * j + 1) * kLanes] - box[2 * j * kLanes]);
  }
  return sum;
}

}  // namespace

bool are_whole(const double* values, std::size_t count) {
  // Adding 1.5 * 2^52 and taking it away again always leaves a whole number.
  return std::all_of(values, values + count,
                     [](double x) { return (x + 0x1.8p52) - 0x1.8p52 == x; });
}

bool is_several_tiles(const Index& index, std::size_t node_id, std::size_t lane) {
  const Node& node = index.node(node_id);
  if (!node.is_subtree(lane) || node.size(lane) <= kSmallTile / 2) return false;
  if (node.size(lane) > kTileSize) return true;
  const Node& child = index.node(node.child[lane]);
  double parts = 0;
  for (std::size_t part = 0; part < child.count; ++part) {
    parts += child.size(part) * squared_diagonal(index, node.child[lane], part);
  }
  return parts < 0.25 * node.size(lane) * squared_diagonal(index, node_id, lane);
}

Tiles::Tiles(const Index& index, std::size_t k, Runtime& runtime, std::optional<bool> in_bytes)
    : dimension_(index.dimension()) {
  add_tiles(index, 0);
  const auto list_slots = [&](std::size_t id) {
    Slot* slots = &slots_[tiles_[id].first_panel * kPanel];
    std::iota(slots, slots + tiles_[id].size(), tiles_[id].begin);
  };
  fill(index, list_slots, k, in_bytes, runtime);
}

Tiles::Tiles(const Index& index, const std::vector<Membership>& by_slot, std::size_t k,
             Runtime& runtime)
    : dimension_(index.dimension()), are_clusters_(true) {
  add_tiles(index, 0);
  std::vector<std::vector<Slot>> members;
  for (const Tile& subtree : std::exchange(tiles_, {})) {
    if (subtree.copies) tiles_.push_back(subtree);
    for (Slot slot = subtree.begin; !subtree.copies && slot < subtree.end; ++slot) {
      const std::size_t cluster = by_slot[slot].cluster;
      if (cluster >= members.size()) members.resize(cluster + 1);
      members[cluster].push_back(slot);
    }
    runtime.checkpoint();
  }
  std::vector<std::vector<Slot>> lists;
  for (const Tile& copies : tiles_) {
    lists.emplace_back(copies.size());
    std::iota(lists.back().begin(), lists.back().end(), copies.begin);
  }
  for (std::vector<Slot>& cluster : members) {
    if (cluster.empty()) continue;
    tiles_.push_back({0, static_cast<Slot>(cluster.size()), false});
    lists.push_back(std::move(cluster));
  }
  frames_.assign(3 * tiles_.size() * padded_dimension(), 0);
  const auto list_slots = [&](std::size_t id) {
    Slot* slots = &slots_[tiles_[id].first_panel * kPanel];
    std::sort(slots, std::copy(lists[id].begin(), lists[id].end(), slots),
              [&](Slot a, Slot b) { return by_slot[a].square < by_slot[b].square; });
    bound(index, id);
  };
  fill(index, list_slots, k, {}, runtime);
}

void Tiles::fill(const Index& index, const Runtime::Task& list_slots, std::size_t k,
                 std::optional<bool> in_bytes, Runtime& runtime) {
  std::size_t panels = 0;
  for (Tile& tile : tiles_) {
    tile.first_panel = panels;
    panels += tile.panels();
  }
  slots_ = Buffer<Slot>(panels * kPanel);
  const auto nanoseconds = static_cast<double>(index.size() * (10 + dimension_));
  runtime.for_each(tiles_.size(), nanoseconds / 4, [&](std::size_t tile) {
    list_slots(tile);
    choose_frame(index, tile);
  });
  are_bytes_ = in_bytes ? *in_bytes : bytes_pay(index, *this, k, runtime);
  words_ = are_bytes_ ? (dimension_ + 3) / 4 : (dimension_ + 1) / 2;

  panels_ = Buffer<std::int16_t>(panels * words() * 2 * kPanel);
  steps_ = Buffer<float>(panels * kPanel);
  squares_ = Buffer<float>(panels * kPanel);
  outermost_ = Buffer<double>(panels);
  runtime.for_each(tiles_.size(), nanoseconds,
                   [&](std::size_t tile) { quantise(index, tile, runtime); });
  for (const Tile& tile : tiles_) whole_numbers_ = whole_numbers_ && tile.whole_numbers;
}

void Tiles::add_tiles(const Index& index, std::size_t node_id) {
  const Node& node = index.node(node_id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (is_several_tiles(index, node_id, lane)) {
      add_tiles(index, node.child[lane]);
    } else if (!join_last_tile(index, node_id, lane)) {
      tiles_.push_back({node.start[lane], node.start[lane + 1], node.is_copies(lane)});
      frames_.resize(frames_.size() + 3 * padded_dimension());
      double* high = &frames_[frames_.size() - padded_dimension()];
      double* low = high - padded_dimension();
      for (std::size_t j = 0; j < dimension_; ++j) {
        low[j] = index.boxes(node_id)[2 * j * kLanes + lane];
        high[j] = index.boxes(node_id)[(2 * j + 1) * kLanes + lane];
      }
    }
  }
}

// A small tile takes in the next subtree if that lies close by, and a tiny one in any case, or its
// padding would outgrow its data.
bool Tiles::join_last_tile(const Index& index, std::size_t node_id, std::size_t lane) {
  const Node& node = index.node(node_id);
  if (tiles_.empty() || node.size(lane) > kTileSize) return false;
  Tile& last = tiles_.back();
  if (last.end - last.begin >= kSmallTile) return false;

  double* high = &frames_[frames_.size() - padded_dimension()];
  double* low = high - padded_dimension();
  const double* box = index.boxes(node_id) + lane;
  double alone = 0;
  double joined = 0;
  for (std::size_t j = 0; j < dimension_; ++j) {
    alone += square(high[j] - low[j]);
    joined += square(std::max(high[j], box[(2 * j + 1) * kLanes]) -
                     std::min(low[j], box[2 * j * kLanes]));
  }
  if (last.end - last.begin >= kPanel / 2 &&
      joined > 3 * std::max(alone, squared_diagonal(index, node_id, lane))) {
    return false;
  }
  last.end = node.start[lane + 1];
  last.copies = false;
  for (std::size_t j = 0; j < dimension_; ++j) {
    low[j] = std::min(low[j], box[2 * j * kLanes]);
    high[j] = std::max(high[j], box[(2 * j + 1) * kLanes]);
  }
  return true;
}

void Tiles::bound(const Index& index, std::size_t tile_id) {
  double* low = &frames_[(3 * tile_id + 1) * padded_dimension()];
  double* high = low + padded_dimension();
  const Slot* own = slots(tiles_[tile_id].first_panel);
  index.copy_point(own[0], low);
  index.copy_point(own[0], high);
  std::vector<double> block(kLanes * dimension_);
  for (std::size_t at = 0; at < tiles_[tile_id].size(); at += kLanes) {
    index.gather(own + at, tiles_[tile_id].size() - at, block.data());
    for (std::size_t j = 0; j < dimension_; ++j) {
      double least = low[j];
      double most = high[j];
      for (std::size_t i = 0; i < kLanes; ++i) {
        least = std::min(least, block[j * kLanes + i]);
        most = std::max(most, block[j * kLanes + i]);
      }
      low[j] = least;
      high[j] = most;
    }
  }
}

// Medians of a few points, which outliers do not move.
void Tiles::choose_frame(const Index& index, std::size_t tile_id) {
  Tile& tile = tiles_[tile_id];
  double* middle = &frames_[3 * tile_id * padded_dimension()];
  std::array<std::size_t, kFrameSample> sample{};
  for (std::size_t i = 0; i < kFrameSample; ++i) {
    sample[i] = slots(tile.first_panel)[i * tile.size() / kFrameSample];
  }
  std::array<double, kFrameSample> values{};
  std::array<double, kFrameSample> squares{};
  std::array<double, kFrameSample> largest{};
  double width = 0;
  for (std::size_t j = 0; j < dimension_; ++j) {
    for (std::size_t i = 0; i < kFrameSample; ++i) values[i] = index.coordinate(sample[i], j);
    middle[j] = std::clamp(median(values), -Extremes::kHuge, Extremes::kHuge);
    for (std::size_t i = 0; i < kFrameSample; ++i) {
      const double offset = index.coordinate(sample[i], j) - middle[j];
      squares[i] += offset * offset;
      largest[i] = std::max(largest[i], std::abs(offset));
    }
    width = std::max(width, high(tile_id)[j] - low(tile_id)[j]);
  }
  for (std::size_t i = 0; i < kFrameSample; ++i) {
    const double ratio = std::sqrt(squares[i]) / largest[i];
    values[i] = ratio >= 1 && ratio < kInfinity ? ratio : std::sqrt(dimension_);
  }
  tile.radius = Bytes::kLargest * median(values);
  const double typical = std::sqrt(median(squares));
  if (width > 0)
    tile.unit =
        std::clamp(typical > 0 ? typical : width, Quantisation::kLeastUnit, Extremes::kHuge);
}

// The padding of a tile's last panel has zeros, and squares that no score reaches.
void Tiles::quantise(const Index& index, std::size_t tile_id, Runtime& runtime) {
  Tile& tile = tiles_[tile_id];
  const std::size_t panel_size = words() * 2 * kPanel;
  const std::size_t first = tile.first_panel * kPanel;
  const std::size_t end = first + tile.size();
  const std::size_t last_panel = tile.first_panel + tile.panels() - 1;
  std::fill_n(&panels_[last_panel * panel_size], panel_size, std::int16_t{0});

  // It holds one point for bytes, and otherwise a block.
  std::vector<double> points(are_bytes_ ? padded_dimension() : 2 * words() * kLanes);
  std::vector<std::int8_t> room(padded_dimension());
  for (std::size_t at = first; at < end; at += are_bytes_ ? 1 : kLanes) {
    if (at % (8 * kPanel) == 0) runtime.checkpoint();
    if (are_bytes_) {
      index.copy_point(slots_[at], points.data());
      round_to_bytes(tile_id, points.data(), room.data(), at);
    } else {
      index.gather(&slots_[at], end - at, points.data());
      quantise_block(tile_id, points.data(), at);
    }
    tile.whole_numbers = tile.whole_numbers && are_whole(points.data(), points.size());
  }
  const std::size_t padding = (last_panel + 1) * kPanel - end;
  std::fill_n(steps_.data() + end, padding, 0.0F);
  std::fill_n(squares_.data() + end, padding, std::numeric_limits<float>::infinity());

  float largest = 0;
  for (std::size_t at = first; at < end; at += kPanel) {
    for (std::size_t i = at; i < std::min(at + kPanel, end); ++i)
      largest = std::max(largest, std::abs(squares_[i]));
    outermost_[at / kPanel] =
        std::sqrt(double{largest}) * (1 + 2 * Quantisation::kMargin) + Quantisation::kLeastNorm;
  }
}

// A step of zero is for a point that skips the filter.
void Tiles::set_length(std::size_t at, double norm, float step) {
  steps_[at] = step;
  squares_[at] = step > 0 ? static_cast<float>((1 - Quantisation::kMargin) * norm * norm)
                          : -std::numeric_limits<float>::infinity();
}

void Tiles::round_to_bytes(std::size_t tile_id, const double* point, std::int8_t* room,
                           std::size_t at) {
  Tile& tile = tiles_[tile_id];
  const Bytes bytes(point, centre(tile_id), padded_dimension(), tile.unit, tile.radius, room);
  tile.error = std::max(tile.error, bytes.error);
  set_length(at, bytes.norm, bytes.step);
  std::int16_t* target = &panels_[position(at)];
  for (std::size_t w = 0, count = words(); w < count; ++w, target += 2 * kStrip) {
    std::uint32_t word = 0;
    std::memcpy(&word, room + w * sizeof word, sizeof word);
    word ^= 0x01010101U * Bytes::kOffset;
    std::memcpy(target, &word, sizeof word);
  }
}

// Of the points from position `first` on.
void Tiles::quantise_block(std::size_t tile_id, const double* block, std::size_t first) {
  const double* middle = centre(tile_id);
  const double unit = tiles_[tile_id].unit;
  std::array<double, kLanes> sum{};
  for (std::size_t j = 0; j < dimension_; ++j) {
    for (std::size_t i = 0; i < kLanes; ++i) sum[i] += square(block[j * kLanes + i] - middle[j]);
  }
  std::array<double, kLanes> scale{};
  for (std::size_t i = 0; i < kLanes; ++i) {
    const double norm = std::sqrt(sum[i]) / unit;
    const bool filtered = norm <= Quantisation::kGreatestNorm;
    set_length(first + i, norm, filtered ? Quantisation::step(norm) : 0);
    scale[i] = filtered ? 1 / (steps_[first + i] * unit) : 0;
  }
  std::int16_t* target = &panels_[position(first)];
  for (std::size_t j = 0; j < dimension_; j += 2, target += 2 * kStrip) {
    const double even = middle[j];
    const double odd = middle[j + 1];
    for (std::size_t i = 0; i < kLanes; ++i) {
      target[2 * i] = Quantisation::nearest((block[j * kLanes + i] - even) * scale[i]);
      target[2 * i + 1] = Quantisation::nearest((block[(j + 1) * kLanes + i] - odd) * scale[i]);
    }
  }
}

std::size_t Tiles::bytes() const {
  return panels_.bytes() + steps_.bytes() + squares_.bytes() + slots_.bytes() + outermost_.bytes() +
         frames_.size() * sizeof(double);
}

}  // namespace nearstat
