"""Creates an index, or brings one in line with its folders."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from indexer.access.names import PathSet, is_archive, is_url
from indexer.aliases import StrPath
from indexer.choices import AUTO_DETAIL, DETAILS, DINOV2_SMALL, PRESETS, STANDARD, TIMEOUT_SECONDS
from indexer.cores import single_threaded, worker_count
from indexer.errors import InputError
from indexer.features.embeddings import EMBEDDINGS
from indexer.features.embeddings.siglip import ImageTower
from indexer.features.extract import FeatureExtractor
from indexer.ingest.adding import Ingest
from indexer.ingest.columns import fill_columns
from indexer.ingest.detecting import scan_additions
from indexer.ingest.learning import relearn
from indexer.ingest.maintenance import discard_damage, follow_relinked_sources
from indexer.ingest.merging import merge_packs
from indexer.ingest.outdated import find_outdated
from indexer.ingest.run import Run
from indexer.media.formats import MEDIA_SUFFIXES, suffix_of
from indexer.progress import OnProgress, Progress
from indexer.settings import FeatureSettings
from indexer.sources.changes import Plan, plan_sync
from indexer.sources.discover import discover, reason_to_leave
from indexer.sources.scan import Scan
from indexer.store.catalog import Catalog
from indexer.store.edits import EditableCatalog
from indexer.store.files import IndexFolder
from indexer.store.previews import forget_stale_previews
from indexer.store.records import Problem
from indexer.store.schema import PREDICTORS, RELEARNING, TEXT_SEARCH
from indexer.store.status import tiling_advice
from indexer.store.writer import open_writer
from indexer.values import require_choice
from indexer.workers.cluster import ClusterPool
from indexer.workers.pool import Pool, WorkerPool


@dataclass(frozen=True)
class BuildOptions:
    model: str | None = None
    model_dir: StrPath | None = None
    workers: int | None = None
    timeout: float = TIMEOUT_SECONDS
    retry_failed: bool = False
    repair: bool = False
    text: bool | None = None  # None leaves it as it is.
    preset: str | None = None
    scheduler: str | None = None
    detail: str | None = None  # None leaves it as it is.
    wait: float = 0  # seconds, for another writer


@dataclass(frozen=True)
class BuildReport:
    added: int
    updated: int
    moved: int
    removed: int
    unchanged: int
    failed: list[Problem]
    skipped: list[Problem]
    images: int  # in the whole index, afterwards
    retrained: bool
    notes: list[str]


def build_index(
    folders: Sequence[str], folder: IndexFolder, options: BuildOptions, progress: OnProgress
) -> BuildReport:
    """`folders` are spelt by `source_name`. With none, all earlier ones are brought up to date."""
    workers, settings = worker_count(options.workers), new_settings(options)
    folder.require_ours()
    address, timeout, create = options.scheduler, options.timeout, settings if folders else None
    with ExitStack() as stack:
        local_pool = stack.enter_context(closing(WorkerPool(workers, timeout)))
        first_scan = None
        if folders and not folder.holds_index():
            # Whatever can be refused is refused before anything is written.
            first_scan = _scan(folders, None, folder, progress)
            _require_images(first_scan, folders)
            local_pool.start(len(first_scan.files) if address is None else 0)
            progress(Progress("Loading the model"))
            FeatureExtractor(settings, options.model_dir).embedding.load()
        if options.text:
            progress(Progress("Loading the text model"))
            ImageTower(options.model_dir).load()

        pool: Pool = local_pool
        if address is not None:
            pool = stack.enter_context(closing(ClusterPool(address, timeout)))
        writer = stack.enter_context(open_writer(folder, create, options.wait))
        stack.enter_context(single_threaded())
        catalog = writer.catalog
        choose_settings(catalog, options, folder)
        extractor = FeatureExtractor(catalog.feature_settings(), options.model_dir)
        notes = discard_damage(writer, progress) if options.repair else []
        writer.require_intact()
        follow_relinked_sources(catalog)
        if options.retry_failed:
            catalog.forget_archives_with_failures()
        scan = first_scan or _scan(folders or catalog.sources(), catalog, folder, progress)
        plan = plan_sync(catalog, scan, options.retry_failed, progress)
        _require_folders(folders, scan, plan)
        local_pool.start(len(plan.new + plan.changed) if address is None else 0)
        if folders and not (plan.unchanged or plan.moved or plan.removed or plan.changed):
            _require_images(scan, folders)
        _apply(catalog, scan, plan)
        if options.detail:
            catalog.set_detail(options.detail)
        if options.text is not None:
            catalog.set_text_search(options.text)
        writer.commit()
        if isinstance(pool, ClusterPool):
            needs = catalog.feature_settings(), bool(catalog.setting(TEXT_SEARCH))
            pool.prepare(folder.staging, *needs, options.model_dir)
        run = Run(writer, pool, workers, progress)
        plan.read_again(find_outdated(run, scan))
        tally = Ingest(run, extractor.embedding).apply(plan)
        catalog.hand_over_labels()
        writer.commit()
        if plan.removed or plan.changed:
            forget_stale_previews(folder, catalog)

        problems = sorted((*plan.problems, *tally.problems.values()), key=lambda p: p.path)
        failed = [problem for problem in problems if problem.failed]
        if failed and catalog.generation() is None:
            raise InputError(
                f"None of the {len(failed)} image files could be read. "
                f"The first is {failed[0].path}: {failed[0].reason}."
            )
        notes += tally.notes
        if catalog.generation() and catalog.setting(RELEARNING):
            relearn(run)
        notes += derive_values(run, options.model_dir) + tiling_advice(catalog)
        merge_packs(writer, progress)
        return BuildReport(
            added=tally.added,
            updated=tally.updated,
            moved=len(plan.moved),
            removed=len(plan.removed) + tally.dropped,
            unchanged=plan.unchanged,
            failed=failed,
            skipped=[problem for problem in problems if not problem.failed],
            images=catalog.image_count(),
            retrained=tally.retrained,
            notes=notes,
        )


def new_settings(options: BuildOptions) -> FeatureSettings:
    require_choice(options.model or DINOV2_SMALL, EMBEDDINGS, "model")
    require_choice(options.preset or STANDARD, PRESETS, "preset")
    require_choice(options.detail or AUTO_DETAIL, DETAILS, "detail")
    return FeatureSettings.of(options.model or DINOV2_SMALL, options.preset or STANDARD)


def derive_values(run: Run, model_dir: StrPath | None) -> list[str]:
    """Give new images their predicted labels, words and boxes. Returns notes for the user."""
    catalog = run.writer.catalog
    has_columns = catalog.setting(PREDICTORS) or catalog.setting(TEXT_SEARCH)
    notes = fill_columns(run, model_dir) if catalog.generation() and has_columns else []
    return notes + scan_additions(run, model_dir)


def _scan(
    folders: Sequence[str], catalog: Catalog | None, index: IndexFolder, progress: OnProgress
) -> Scan:
    sources = catalog.sources() if catalog else []
    named, known = PathSet(folders), PathSet(sources)
    for path in folders:  # Say so before a long listing.
        if not is_url(path) and not os.path.exists(path) and path not in known:
            raise _no_such_folder(path)
    # A hidden folder that was once named is still wanted when only its parent is named.
    roots = [*folders, *(source for source in sources if source in named)]
    scan = discover(roots, str(index.path), progress, catalog)
    for path in scan.missing.intersection(folders):
        if path not in known:
            raise _no_such_folder(path)
    return scan


def _require_folders(folders: Sequence[str], scan: Scan, plan: Plan) -> None:
    for path in scan.missing.intersection(folders).difference(plan.abandoned_sources):
        raise _no_such_folder(path)


def _no_such_folder(path: str) -> InputError:
    if is_url(path):
        return InputError(f"There is nothing at {path}. Check the bucket and the prefix.")
    what = "file" if is_archive(path) or suffix_of(path) in MEDIA_SUFFIXES else "folder"
    return InputError(f"The {what} {path} does not exist. Check its name, or connect its drive.")


def _require_images(scan: Scan, folders: Sequence[str]) -> None:
    reasons = Counter(problem.reason for problem in scan.problems)
    for file in scan.files.values():
        if not (problem := reason_to_leave(file)):
            return
        reasons[problem.reason] += 1
    left = ", ".join(f"{count} ({reason})" for reason, count in reasons.most_common(3))
    raise InputError(
        f"There are no images in {', '.join(folders)}. "
        + (f"Files passed over: {left}. " if left else "")
        + "Name a folder that holds JPEG, PNG, TIFF, PDF, HEIC or similar files."
    )


def choose_settings(catalog: EditableCatalog, options: BuildOptions, folder: IndexFolder) -> None:
    """They can change only while the index is still empty."""
    current = catalog.feature_settings()
    wanted = {"model": options.model or current.model, "preset": options.preset or current.preset}
    for name, value in wanted.items():
        if value == getattr(current, name):
            continue
        if catalog.generation() or catalog.generation(active=False):
            raise InputError(
                f"The index at {folder.path} was built with --{name} {getattr(current, name)}. "
                f"Leave out --{name}, or give --index a new folder to use {value}."
            )
        catalog.set_feature_settings(FeatureSettings.of(**wanted))


def _apply(catalog: EditableCatalog, scan: Scan, plan: Plan) -> None:
    """Record all that needs no decoding."""
    refused = {problem.path for problem in plan.problems} & scan.files.keys()
    for unreadable in (False, True):
        ids = [image.id for image in plan.removed if (image.file.path in refused) == unreadable]
        catalog.delete_images(ids, unreadable)
    catalog.retired.release_paths(scan.lacks)
    catalog.repoint_images({**plan.touched, **plan.moved})
    catalog.add_sources([*scan.roots, *scan.mounts])
    for source in plan.abandoned_sources:
        catalog.forget_sources(source)
    for root in (*scan.roots, *plan.abandoned_sources):
        catalog.forget_problems(root)
    catalog.remember_archives(scan.roots, scan.archives)
    catalog.add_problems(plan.problems)
