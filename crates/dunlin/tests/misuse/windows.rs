use dunlin::{Result, Window};

fn read_before_the_epoch_ends(window: &Window<i32>) -> Result<i32> {
    let mut item = 0;
    window.fence(|epoch| {
        epoch.start_get(&mut item, 0, 0)?;
        Ok(item)
    })
}

fn get_into_a_local(window: &Window<i32>) -> Result<()> {
    window.lock(0, |epoch| {
        let mut item = 0;
        epoch.start_get(&mut item, 0, 0)
    })
}

fn main() {}
