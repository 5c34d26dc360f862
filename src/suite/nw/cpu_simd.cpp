#include "suite/nw/cpu_simd.hpp"

#include <algorithm>
#include <cstring>

#include "base/range.hpp"
#include "suite/nw/band.hpp"

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "suite/nw/cpu_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuspan::suite::nw::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<int8_t, 64> d;
constexpr hn::RebindToUnsigned<decltype(d)> du;
constexpr size_t lanes = hn::MaxLanes(d);
using Vector = hn::Vec<decltype(d)>;
using Mask = hn::Mask<decltype(d)>;

struct Side {
  Vector rise;
  Vector gap;
};

/// One value for each column of a group.
template <typename Value>
struct Group {
  Value at[group_columns];  // NOLINT(modernize-avoid-c-arrays): std::array would drop a vector's attributes.
};

#define GPUSPAN_EACH_COLUMN(c) _Pragma("GCC unroll 4") for (size_t c = 0; c < group_columns; ++c)  // NOLINT

HWY_INLINE Group<Vector> load_group(const int8_t* from) {
  Group<hn::Vec<decltype(du)>> bytes;
  hn::LoadInterleaved4(du, reinterpret_cast<const uint8_t*>(from), bytes.at[0], bytes.at[1], bytes.at[2],
                       bytes.at[3]);
  Group<Vector> group;
  GPUSPAN_EACH_COLUMN(c) group.at[c] = hn::BitCast(d, bytes.at[c]);
  return group;
}

HWY_INLINE void store_group(const Group<Vector>& group, int8_t* to) {
  hn::StoreInterleaved4(hn::BitCast(du, group.at[0]), hn::BitCast(du, group.at[1]),
                        hn::BitCast(du, group.at[2]), hn::BitCast(du, group.at[3]), du,
                        reinterpret_cast<uint8_t*>(to));
}

HWY_INLINE Side select(Mask mask, const Side& yes, const Side& no) {
  return {hn::IfThenElse(mask, yes.rise, no.rise), hn::IfThenElse(mask, yes.gap, no.gap)};
}

/// The side of a cell on the matrix's border: the corner cell, where a gap opens, or any later one.
HWY_INLINE Side border(Vector open, bool is_corner) {
  const Vector rise = is_corner ? hn::Neg(open) : hn::Zero(d);
  return {rise, rise - open};
}

template <bool Affine>
HWY_INLINE void cell(Vector score, Vector open, Side& left, Side& above) {
  const Vector best =
      Affine ? hn::Max(hn::Max(score, above.gap), left.gap) : hn::Max(hn::Max(score, above.rise), left.rise);
  if constexpr (Affine) {
    const Vector opened = best - open;
    left.gap = hn::Max(left.gap, opened) - above.rise;
    above.gap = hn::Max(above.gap, opened) - left.rise;
  }
  const Vector rise_down = best - above.rise;
  above.rise = best - left.rise;
  left.rise = rise_down;
}

template <bool Affine>
HWY_INLINE Side load_side(const int8_t* state) {
  return {hn::Load(d, state), Affine ? hn::Load(d, state + lanes) : hn::Zero(d)};
}

template <bool Affine>
HWY_INLINE void store_side(const Side& side, int8_t* state) {
  hn::Store(side.rise, d, state);
  if constexpr (Affine) hn::Store(side.gap, d, state + lanes);
}

/// Every letter's shifted score against the columns that the lanes are on.
class Profile {
 public:
  explicit Profile(const Scheme& scheme) : letters_(scheme.letters()) {
    for (size_t a = 0; a < letters_; ++a) {
      for (size_t b = 0; b < letters_; ++b) table_[a][b] = static_cast<int8_t>(scheme.shifted_score(a, b));
    }
  }

  HWY_INLINE void set_columns(const Group<Vector>& columns) {
    const Vector fifteen = hn::Set(d, 15);
    for (size_t letter = 0; letter < letters_; ++letter) {
      const Vector low = hn::LoadDup128(d, table_[letter].data());
      const Vector high = hn::LoadDup128(d, table_[letter].data() + 16);
      GPUSPAN_EACH_COLUMN(c) {
        const Vector index = hn::And(columns.at[c], fifteen);
        scores_[letter].at[c] =
            hn::IfThenElse(hn::Gt(columns.at[c], fifteen), hn::TableLookupBytes(high, index),
                           hn::TableLookupBytes(low, index));
      }
    }
  }

  /// With the same row letter in every lane.
  [[nodiscard]] HWY_INLINE const Group<Vector>& scores(uint8_t letter) const { return scores_[letter]; }

  /// With a row letter for each lane.
  [[nodiscard]] HWY_INLINE Group<Vector> scores(Vector row_letters) const {
    Group<Vector> chosen = scores_[0];
    for (size_t letter = 1; letter < letters_; ++letter) {
      row_letters = row_letters - hn::Set(d, 1);
      const Mask is_letter = hn::Eq(row_letters, hn::Zero(d));
      GPUSPAN_EACH_COLUMN(c) chosen.at[c] = hn::IfThenElse(is_letter, scores_[letter].at[c], chosen.at[c]);
    }
    return chosen;
  }

 private:
  std::array<Group<Vector>, max_alphabet_size> scores_;
  alignas(16) std::array<std::array<int8_t, 32>, max_alphabet_size> table_{};
  size_t letters_;
};

/// Scores DNA by comparing letters, which is cheaper than a profile where each lane has its own row letter.
class BaseMatcher {
 public:
  explicit BaseMatcher(const Scheme& scheme)
      : match_(hn::Set(d, static_cast<int8_t>(scheme.shifted_score(0, 0)))),
        mismatch_(hn::Set(d, static_cast<int8_t>(scheme.shifted_score(0, 1)))),
        unknown_(hn::Set(d, static_cast<int8_t>(scheme.letters() - 1))) {}

  HWY_INLINE void set_columns(const Group<Vector>& columns) {
    GPUSPAN_EACH_COLUMN(c) {
      columns_.at[c] = hn::IfThenElse(hn::Eq(columns.at[c], unknown_), hn::Set(d, no_letter), columns.at[c]);
    }
  }

  [[nodiscard]] HWY_INLINE Group<Vector> scores(Vector row_letters) const {
    Group<Vector> chosen;
    GPUSPAN_EACH_COLUMN(c)
    chosen.at[c] = hn::IfThenElse(hn::Eq(row_letters, columns_.at[c]), match_, mismatch_);
    return chosen;
  }

 private:
  Vector match_;
  Vector mismatch_;
  Vector unknown_;
  Group<Vector> columns_;
};

/// Feeds subjects to the lanes: a lane that finishes one takes the next at the following group of columns.
class SubjectFeed {
 public:
  SubjectFeed(const Scheme& scheme, size_t rows, std::span<const Letters> subjects, int32_t* scores)
      : scheme_(scheme), rows_(rows), subjects_(subjects), scores_(scores) {
    subject_of_.fill(idle);
  }

  /// False when every subject is done.
  HWY_INLINE bool next_group() {
    any_fresh_ = false;
    fresh_.fill(0);
    for (size_t lane = 0; lane < lanes; ++lane) {
      Letters& rest = rest_[lane];
      if (HWY_UNLIKELY(rest.size() < group_columns)) {
        feed_short(lane);
      } else {
        std::memcpy(&letters_[lane * group_columns], rest.data(), group_columns);
        rest = rest.subspan(group_columns);
      }
    }
    return finished_ < subjects_.size();
  }

  [[nodiscard]] HWY_INLINE Group<Vector> letters() const { return load_group(letters_.data()); }
  [[nodiscard]] bool any_fresh() const { return any_fresh_; }
  [[nodiscard]] HWY_INLINE Mask fresh() const { return hn::Lt(hn::LoadU(d, fresh_.data()), hn::Zero(d)); }

  HWY_INLINE void add_bottom_row(const Group<Vector>& columns, const Group<Side>& bottom) {
    std::array<std::array<int8_t, lanes>, group_columns> rises;
    GPUSPAN_EACH_COLUMN(c) {
      hn::StoreU(hn::IfThenZeroElse(hn::Lt(columns.at[c], hn::Zero(d)), bottom.at[c].rise), d,
                 rises[c].data());
    }
    for (size_t lane = 0; lane < lanes; ++lane)
      sums_[lane] += rises[0][lane] + rises[1][lane] + rises[2][lane] + rises[3][lane];
  }

 private:
  static constexpr size_t idle = SIZE_MAX;

  void feed_short(size_t lane) {
    Letters& rest = rest_[lane];
    if (rest.empty()) change_subject(lane);
    const size_t count = std::min(rest.size(), group_columns);
    GPUSPAN_EACH_COLUMN(c)
    letters_[lane * group_columns + c] = c < count ? static_cast<int8_t>(rest[c]) : no_letter;
    rest = rest.subspan(count);
  }

  void change_subject(size_t lane) {
    size_t& subject = subject_of_[lane];
    if (subject != idle) {
      scores_[subject] = unshifted(scheme_, sums_[lane], rows_, subjects_[subject].size());
      ++finished_;
    }
    subject = started_ < subjects_.size() ? started_++ : idle;
    if (subject == idle) return;
    rest_[lane] = subjects_[subject];
    sums_[lane] = -scheme_.shifted_open();
    fresh_[lane] = -1;
    any_fresh_ = true;
  }

  const Scheme& scheme_;
  size_t rows_;
  std::span<const Letters> subjects_;
  int32_t* scores_;
  size_t started_ = 0;
  size_t finished_ = 0;
  bool any_fresh_ = false;
  std::array<size_t, lanes> subject_of_{};
  std::array<Letters, lanes> rest_{};
  std::array<int32_t, lanes> sums_{};
  std::array<int8_t, lanes> fresh_{};
  std::array<int8_t, lanes * group_columns> letters_{};
};

/// With `Restart`, the `fresh` lanes begin from `first_side` and not from what the state holds.
template <bool Affine, bool Restart>
HWY_INLINE void sweep_query(Letters query, const Profile& profile, Vector open, Mask fresh, Side first_side,
                            int8_t* HWY_RESTRICT state, Group<Side>& above) {
  for (const uint8_t letter : query) {
    Side left = load_side<Affine>(state);
    if constexpr (Restart) left = select(fresh, first_side, left);
    const Group<Vector>& scores = profile.scores(letter);
    GPUSPAN_EACH_COLUMN(c) cell<Affine>(scores.at[c], open, left, above.at[c]);
    store_side<Affine>(left, state);
    state += (Affine ? 2 : 1) * lanes;
  }
}

template <bool Affine>
void align_subjects_with(const Scheme& scheme, Letters query, std::span<const Letters> subjects,
                         int8_t* state, int32_t* scores) {
  const Vector open = hn::Set(d, static_cast<int8_t>(scheme.shifted_open()));
  const Side corner = border(open, true);
  const Side side = border(open, false);
  Profile profile(scheme);
  for (SubjectFeed feed(scheme, query.size(), subjects, scores); feed.next_group();) {
    const Group<Vector> columns = feed.letters();
    profile.set_columns(columns);
    const Mask fresh = feed.fresh();
    Group<Side> above{{select(fresh, corner, side), side, side, side}};
    if (feed.any_fresh()) {
      sweep_query<Affine, true>(query.first(1), profile, open, fresh, corner, state, above);
      sweep_query<Affine, true>(query.subspan(1), profile, open, fresh, side,
                                state + (Affine ? 2 : 1) * lanes, above);
    } else {
      sweep_query<Affine, false>(query, profile, open, fresh, side, state, above);
    }
    feed.add_bottom_row(columns, above);
  }
}

/// With `Masked`, only the `active` lanes of each column have a cell there.
template <bool Affine, bool Masked, typename Scorer>
HWY_INLINE void sweep_strip(size_t rows, const Scorer& scorer, Vector open, const Group<Mask>& active,
                            int8_t* HWY_RESTRICT state, Group<Side>& above) {
  for (size_t row = 0; row < rows; ++row, state += Strip::fields * lanes) {
    Side left = load_side<Affine>(state);
    const Group<Vector> scores = scorer.scores(hn::Load(d, state + Strip::letter * lanes));
    GPUSPAN_EACH_COLUMN(c) {
      Side right = left;
      Side below = above.at[c];
      cell<Affine>(scores.at[c], open, right, below);
      left = Masked ? select(active.at[c], right, left) : right;
      above.at[c] = Masked ? select(active.at[c], below, above.at[c]) : below;
    }
    store_side<Affine>(left, state);
  }
}

/// Each lane is one group of columns behind the lane that holds the rows above its own, so the edge passes
/// from lane to lane by being loaded one group further along at each step.
template <bool Affine, typename Scorer>
void advance_strip_with(const Scheme& scheme, const Strip& strip, const Columns& columns) {
  const Vector open = hn::Set(d, static_cast<int8_t>(scheme.shifted_open()));
  const size_t rows = strip.rows / lanes;
  const size_t longer_lanes = strip.rows % lanes;
  const Mask is_longer = hn::Not(hn::FirstN(d, lanes - longer_lanes));
  const auto count = static_cast<ptrdiff_t>(columns.count);
  constexpr auto window = static_cast<ptrdiff_t>(lanes * group_columns);
  Scorer scorer(scheme);
  for (ptrdiff_t first = ptrdiff_t{group_columns} - window; first < count; first += group_columns) {
    const Group<Vector> letters = load_group(columns.letters + first);
    Group<Vector> rise = load_group(columns.rise + first);
    Group<Vector> gap = Affine ? load_group(columns.gap + first) : rise;
    scorer.set_columns(letters);
    Group<Side> above;
    Group<Mask> active;
    GPUSPAN_EACH_COLUMN(c) {
      above.at[c] = {rise.at[c], gap.at[c]};
      active.at[c] = hn::Gt(letters.at[c], hn::Set(d, no_letter));
    }
    if (first >= 0 && first + window <= count) {
      sweep_strip<Affine, false>(rows, scorer, open, active, strip.state, above);
    } else {
      sweep_strip<Affine, true>(rows, scorer, open, active, strip.state, above);
    }
    if (longer_lanes > 0) {
      GPUSPAN_EACH_COLUMN(c) active.at[c] = hn::And(active.at[c], is_longer);
      sweep_strip<Affine, true>(1, scorer, open, active, strip.state + rows * Strip::fields * lanes, above);
    }
    GPUSPAN_EACH_COLUMN(c) {
      rise.at[c] = above.at[c].rise;
      gap.at[c] = above.at[c].gap;
    }
    store_group(rise, columns.rise + first);
    if constexpr (Affine) store_group(gap, columns.gap + first);
  }
}

void align_subjects(const Scheme& scheme, Letters query, std::span<const Letters> subjects, int8_t* state,
                    int32_t* scores) {
  (scheme.is_affine() ? align_subjects_with<true> : align_subjects_with<false>)(scheme, query, subjects,
                                                                                state, scores);
}

void advance_strip(const Scheme& scheme, const Strip& strip, const Columns& columns) {
  if (scheme.alphabet == Alphabet::dna) {
    (scheme.is_affine() ? advance_strip_with<true, BaseMatcher>
                        : advance_strip_with<false, BaseMatcher>)(scheme, strip, columns);
  } else {
    (scheme.is_affine() ? advance_strip_with<true, Profile>
                        : advance_strip_with<false, Profile>)(scheme, strip, columns);
  }
}

SimdKernels kernels() { return {lanes, align_subjects, advance_strip}; }

}  // namespace
}  // namespace gpuspan::suite::nw::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuspan::suite::nw {

HWY_EXPORT(kernels);

SimdKernels simd_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace gpuspan::suite::nw
#endif
