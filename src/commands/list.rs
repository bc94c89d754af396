use crate::built_in;

pub fn text() -> String {
    let fixtures: Vec<_> = built_in::all().collect();
    let topics = fixtures
        .chunk_by(|left, right| left.topic == right.topic)
        .map(|topic| {
            let lines = topic.iter().map(|fixture| {
                format!("\n  {:<34} {}", fixture.name, fixture.script().file().about)
            });
            format!("{}{}", topic[0].topic, lines.collect::<String>())
        });
    topics.collect::<Vec<_>>().join("\n\n")
}
