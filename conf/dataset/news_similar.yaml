name: news_similar
