name: news_different
