"""The ad platforms: how their visits are tagged, and the channel of each type of campaign."""

import re
from typing import NamedTuple

from touchline.streamer.formats.sites import MAIL, kind_of, site_of


class Platform(NamedTuple):
    """Of the sources and mediums, the usual spelling comes first."""

    sources: str
    mediums: str
    placements: str = ""  # sources that stand for only a part of it
    channels: tuple[str, ...] = ("Paid Social",)  # those in which it sells ads


_SEARCH = "cpc ppc paid paidsearch paid_search paid-search"
_SOCIAL = "cpc ppc paid paidsocial paid_social paid-social"
AD_CHANNELS = ("Paid Search", "Paid Shopping", "Paid Video", "Display", "Cross-network")
PLATFORMS = {
    "google": Platform("google adwords googleads gads", _SEARCH, "youtube yt gdn", AD_CHANNELS),
    "microsoft": Platform("bing microsoft bingads msads", _SEARCH, "msn", AD_CHANNELS),
    "meta": Platform("facebook meta fb", _SOCIAL, "instagram ig messenger msg an threads"),
    "tiktok": Platform("tiktok", _SOCIAL, "pangle"),
    "linkedin": Platform("linkedin", _SOCIAL, "lnkd"),
    "campaign_manager": Platform("cm360 dfa dcm dv360 dbm", "display cpm", "", ("Display",)),
}
_BY_SOURCE = {
    source: name
    for name, platform in PLATFORMS.items()
    for source in f"{platform.sources} {platform.placements}".split()
}

# Google's and Microsoft's types, as their APIs and their downloads in several languages write them.
_TYPES = {
    "Paid Search": """search searchonly searchnetwork searchandcontent searchcontent
        dynamicsearchads hotel suche suchnetzwerk suchnetzwerknur recherche réseauderecherche
        búsqueda reddebúsqueda pesquisa rededepesquisa ricerca retediricerca zoeken zoeknetwerk
        wyszukiwarka siećwyszukiwania sök arama поиск поисковаясеть 検索 搜索 검색""",
    "Display": """display displayonly displaynetwork audience displaynetzwerk réseaudisplay
        reddedisplay rededisplay redededisplay retedisplay displaynetwerk siećreklamowa görüntülü
        контекстномедийнаясеть кмс ディスプレイ 展示 디스플레이""",
    "Paid Shopping": """shopping smartshopping zakupy produktowa покупки торговая
        ショッピング 购物 쇼핑""",
    "Paid Video": "video vidéo vídeo wideo видео 動画 视频 동영상",
    "Cross-network": """performancemax pmax demandgen discovery smart local app multichannel
        universalapp maximaleperformance performancemaximale máximorendimiento
        máximodesempenho desempenhomáximo maximaleprestaties maksymalnaskuteczność
        maksimumperformans максимальнаяэффективность pmaxキャンペーン 效果最大化 실적최대화
        générationdelademande generacióndedemanda geraçãodedemanda デマンドジェネレーション
        inteligente intelligente application aplicación aplicativo アプリ""",
}
_CHANNELS = {name: channel for channel, names in _TYPES.items() for name in names.split()}


def channel_of_type(campaign_type: str) -> str | None:
    return _CHANNELS.get(re.sub(r"[\W_]|[ck]ampa(?:igns?|gnen?|ña|nha)", "", campaign_type.lower()))


def platform_of(source: str) -> str:
    """The platform that a source such as `google_ads` or `l.instagram.com` names, or ""."""
    if kind_of(source) == MAIL:
        return ""
    first_word = re.split(r"[\W_]", site_of(source))[0]
    return _BY_SOURCE.get(first_word) or _BY_SOURCE.get(first_word.removesuffix("ads"), "")
