//! Which cases a search trains on, chooses by, and is judged on.

use crate::id::sha256;
use crate::task::Split;

const SPLITS: [Split; 3] = [Split::Train, Split::Validation, Split::Test];
/// Of every 20 cases, in that order. The test has the most to prove.
const SHARES: [u32; 3] = [7, 5, 8];

/// The fewest cases for each of [`SPLITS`].
pub type Least = [usize; 3];

fn draw(id: &str) -> u32 {
    u32::from_str_radix(&sha256(id)[..8], 16).unwrap_or_default()
}

fn by_hash(id: &str) -> usize {
    let place = draw(id) % SHARES.iter().sum::<u32>();
    usize::from(place >= SHARES[0]) + usize::from(place >= SHARES[0] + SHARES[1])
}

/// The split of each case: its own, or else one by its id alone, so that a new case moves no other. Only to fill a
/// split that is too small do some move. A split that the author has named is as large as they meant it.
///
/// The error is the number of cases that it would take.
pub fn assign(cases: &[(&str, Option<Split>)], least: Least) -> Result<Vec<Split>, usize> {
    let named = SPLITS.map(|split| cases.iter().filter(|(_, own)| *own == Some(split)).count());
    let mut lacking = [0, 1, 2].map(|split| if named[split] > 0 { 0 } else { least[split] });
    let mut free: Vec<usize> = (0..cases.len()).filter(|&case| cases[case].1.is_none()).collect();
    if free.is_empty() && named[0] > 0 {
        // The training cases then stand in for it.
        lacking[1] = 0;
    }
    let needed: usize = lacking.iter().sum();
    if free.len() < needed {
        return Err(cases.len() - free.len() + needed);
    }
    free.sort_by_key(|&case| (draw(cases[case].0), cases[case].0));
    let mut members: [Vec<usize>; 3] = Default::default();
    free.into_iter().for_each(|case| members[by_hash(cases[case].0)].push(case));
    while let Some(short) = (0..3).find(|&split| members[split].len() < lacking[split]) {
        let richest = (0..3).max_by_key(|&split| members[split].len().saturating_sub(lacking[split]));
        let moved = richest.and_then(|split| members[split].pop());
        members[short].extend(moved);
    }
    let given = |case: usize| SPLITS[members.iter().position(|own| own.contains(&case)).unwrap_or(0)];
    Ok(cases.iter().enumerate().map(|(case, (_, own))| own.unwrap_or_else(|| given(case))).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LEAST: Least = [2, 2, 4];

    fn of(ids: &[String]) -> Result<Vec<Split>, usize> {
        assign(&ids.iter().map(|id| (&**id, None)).collect::<Vec<_>>(), LEAST)
    }

    #[test]
    fn the_hash_never_changes_and_a_new_case_moves_no_other() {
        let ids: Vec<String> = (0..60).map(|n| format!("t{n}")).collect();
        assert_eq!(ids[..8].iter().map(|id| by_hash(id)).collect::<Vec<_>>(), [1, 2, 0, 2, 0, 2, 2, 0]);
        assert_eq!(of(&ids).unwrap()[..30], of(&ids[..30]).unwrap());
    }

    #[test]
    fn named_splits_are_kept_however_small() {
        let [train, _, test] = SPLITS.map(Some);
        assert_eq!(assign(&[("a", train), ("b", test)], LEAST), Ok(vec![Split::Train, Split::Test]));
        assert_eq!(assign(&[("a", train), ("b", train)], LEAST), Err(6));
        assert_eq!(assign(&[("a", test), ("b", None)], LEAST), Err(5));
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn every_split_is_filled_in_any_order(ids in prop::collection::btree_set("[a-z]{1,4}", 0..30)) {
            let mut ids = Vec::from_iter(ids);
            prop_assert_eq!(of(&ids).err(), (ids.len() < 8).then_some(8));
            let Ok(splits) = of(&ids) else { return Ok(()) };
            for (split, least) in SPLITS.iter().zip(LEAST) {
                prop_assert!(splits.iter().filter(|own| *own == split).count() >= least);
            }
            ids.reverse();
            prop_assert!(of(&ids).unwrap().iter().rev().eq(&splits));
        }
    }
}
