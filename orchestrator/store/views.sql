-- Over the raw files: stored_<folder> for each folder of Parquet files in the store.

-- What each label means now: its settings in the last manifest that used it.
CREATE VIEW latest_ids AS
SELECT kind, label, arg_max(id, manifest) AS id
FROM (
    SELECT
        manifest,
        unnest(['tracker', 'dataset', 'attack', 'defence']) AS kind,
        unnest([tracker, dataset, attack, defence]) AS label,
        unnest([tracker_id, dataset_id, attack_id, defence_id]) AS id
    FROM (SELECT DISTINCT * EXCLUDE (sequence, seed, key) FROM stored_manifests)
)
GROUP BY ALL;

-- The units that the views show: for each combination of labels, those of its last job,
-- unless a later job gave one of those labels other settings. A control goes with its attack.
CREATE TABLE planned AS
SELECT * FROM stored_manifests
WHERE ('tracker', tracker, tracker_id) IN (FROM latest_ids)
  AND ('dataset', dataset, dataset_id) IN (FROM latest_ids)
  AND ('attack', attack, attack_id) IN (FROM latest_ids)
  AND ('defence', defence, defence_id) IN (FROM latest_ids)
  AND ("like" IS NULL OR ('attack', "like", like_id) IN (FROM latest_ids))
QUALIFY manifest = max(manifest) OVER (PARTITION BY tracker, dataset, attack, defence);

CREATE VIEW current_labels AS
SELECT tracker, dataset, attack, defence, sequence, seed, key FROM planned;

CREATE VIEW all_labels AS
SELECT DISTINCT tracker, dataset, attack, defence, sequence, seed, key FROM stored_manifests;

CREATE VIEW failed_runs AS SELECT key, run.* FROM stored_failures;

CREATE VIEW stored_runs AS
SELECT key, run.* FROM stored_units WHERE frame = 0 UNION ALL FROM failed_runs;

CREATE VIEW frames AS SELECT * EXCLUDE (run) FROM current_labels JOIN stored_units USING (key);
CREATE VIEW runs AS SELECT * FROM current_labels JOIN stored_runs USING (key);
CREATE VIEW all_frames AS SELECT * EXCLUDE (run) FROM all_labels JOIN stored_units USING (key);
CREATE VIEW all_runs AS SELECT * FROM all_labels JOIN stored_runs USING (key);

CREATE VIEW training AS
SELECT * EXCLUDE (manifest)
FROM (FROM stored_trainings QUALIFY manifest = max(manifest) OVER (PARTITION BY label))
JOIN stored_losses USING (key);
